//go:build gpu

package gputest

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"trace-triage/internal/host/toolkit"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// BenchmarkMinimizeAgainstDdmin times minimize on poisoned_index, recording and
// confirmation included, against textbook ddmin over the same launches with a
// fresh sanitizer process for each trial. It takes minutes.
func BenchmarkMinimizeAgainstDdmin(b *testing.B) {
	poisoned := program(b, "poisoned_index")
	for b.Loop() {
		short := traceTriage(b, "minimize", "--json", "--", poisoned).exits(b, 0)
		long := traceTriage(b, "minimize", "--", poisoned, "10000").exits(b, 0)

		start, dir := time.Now(), filepath.Join(folder(b), "trace")
		traceTriage(b, "record", "-o", dir, "--", poisoned).exits(b, 0)
		kept, trials := ddminLaunches(b, dir, decode[minimized](b, short).Cause)
		baseline := time.Since(start)
		if kept != 2 {
			b.Errorf("ddmin kept %d launches", kept)
		}
		b.ReportMetric(short.elapsed.Seconds(), "s/minimize")
		b.ReportMetric(long.elapsed.Seconds(), "s/minimize-10000-steps")
		b.ReportMetric(baseline.Seconds(), "s/ddmin")
		b.ReportMetric(float64(trials), "trials/ddmin")
		b.ReportMetric(baseline.Seconds()/short.elapsed.Seconds(), "times-faster")
	}
}

func ddminLaunches(b *testing.B, dir string, want finding) (kept, trials int) {
	whole, err := trace.Open(dir)
	if err != nil {
		b.Fatal(err)
	}
	var launches []trace.OpID
	for _, op := range whole.Ops {
		if op.Kind == trace.Launch {
			launches = append(launches, op.ID)
		}
	}
	b.Setenv(toolkit.HelpersVariable, filepath.Join(filepath.Dir(binary), "..", "libexec", "trace-triage"))
	runner, err := replay.NewRunner(replay.Options{Tool: replay.Memcheck, TimeLimit: defaultLimit})
	if err != nil {
		b.Fatal(err)
	}
	least := ddmin(launches, func(chosen []trace.OpID) bool {
		trials++
		ops := slices.DeleteFunc(slices.Clone(whole.Ops),
			func(op trace.Op) bool { return op.Kind == trace.Launch && !slices.Contains(chosen, op.ID) })
		defer runner.Close() // so that each trial has exactly one process
		trial, err := runner.Run(b.Context(), whole.WithOps(ops), replay.Trial{})
		if err != nil || trial.Ending != replay.Completed {
			b.Fatalf("%v with %+v", err, trial)
		}
		return slices.ContainsFunc(trial.Faults, func(f replay.Fault) bool { return finding{string(f.Kind), f.Kernel, f.File, f.Line} == want })
	})
	return len(least), trials
}

// ddmin is Zeller and Hildebrandt's: subsets, then complements, and no cache.
func ddmin[T any](items []T, fails func([]T) bool) []T {
	for parts := 2; len(items) > 1; {
		var subsets, complements [][]T
		for i := range parts {
			start, end := i*len(items)/parts, (i+1)*len(items)/parts
			subsets, complements = append(subsets, items[start:end]), append(complements, slices.Concat(items[:start], items[end:]))
		}
		if i := slices.IndexFunc(subsets, fails); i >= 0 {
			items, parts = subsets[i], 2
		} else if i := slices.IndexFunc(complements, fails); i >= 0 {
			items, parts = complements[i], max(parts-1, 2)
		} else if parts < len(items) {
			parts = min(2*parts, len(items))
		} else {
			break
		}
	}
	return items
}
