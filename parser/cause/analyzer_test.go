package cause_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"trace-triage/parser/cause"
)

func TestAFloodIsCountedExactly(t *testing.T) {
	f := diagnose(t, string(repeat(3000, floodReport))).Cause
	const pattern = "Every report has blockIdx.y = 312 and threadIdx.y ≥ 16: a missing row check in the last tile?"
	if f.Count != 3000 || len(f.Samples) != cause.MaxSamples || !strings.HasPrefix(f.Pattern, pattern) {
		t.Errorf("%d reports, %d samples, pattern %q", f.Count, len(f.Samples), f.Pattern)
	}
}

func TestOnlyTheUsersKernelMayLackABoundsCheck(t *testing.T) {
	const blur = "blur(float *, const float *, int, int)+0x100 in conv_last_row.cu:9"
	for kernel, isUsers := range map[string]bool{
		"blur(float *, int)+0x100": true,
		"void <unnamed>::blur<float>(int, at::GenericPackedTensorAccessor<T1, (unsigned long)2>)+0x100 in blur.cu:9": true,
		"void at::native::vectorized_gather_kernel<(int)16, long>(char *, T2 *)+0x100":                               false,
		"void vision::ops::<unnamed>::roi_align_forward_kernel_impl<float>(int, const T1 *)+0x100":                   false,
		"void cudnn::ops::nchwToNhwcKernel<float>(int, const T1 *)+0x100":                                            false,
	} {
		f := diagnose(t, strings.ReplaceAll(string(repeat(600, floodReport)), blur, kernel)).Cause
		if !strings.Contains(f.Pattern, "threadIdx.y ≥ 16") || strings.Contains(f.Pattern, "a missing") != isUsers {
			t.Errorf("%s: %s", kernel, f.Pattern)
		}
	}
}

func TestFingerprintsOutliveAddressesToolsAndBuilds(t *testing.T) {
	for _, logs := range [][]string{
		{"late_memcpy.memcheck.log", "late_memcpy.memcheck.xml", "late_memcpy.mangled.log",
			"late_memcpy.details.log", "late_memcpy.mpi-untagged.log"},
		{"shared_race.racecheck.log", "shared_race.racecheck.xml", "shared_race.hazards.log"},
		{"torch_embedding.plain.log", "torch_embedding.memcheck.log"},
		{"null.gdb.log", "null.core.gdb.log"},
	} {
		want := diagnose(t, readLog(t, logs[0])).Cause.Fingerprint
		for _, log := range logs[1:] {
			if got := diagnose(t, readLog(t, log)).Cause.Fingerprint; got != want {
				t.Errorf("%s has %s, but %s has %s", log, got, logs[0], want)
			}
		}
	}
}

// Wherever a failing log is cut, what is left is not clean, and no echo becomes the cause.
func TestACutLogIsNeverWrong(t *testing.T) {
	for name, log := range recordedLogs(t) {
		whole := diagnose(t, log)
		if whole.Cause == nil || !whole.Cause.OnDevice || len(whole.OtherFindings) > 0 || strings.Contains(name, "mpi-tagged") {
			continue
		}
		for at := 0; at < min(len(log), 3000); at += 97 {
			for _, part := range []string{log[:at], log[at:]} {
				if d := diagnose(t, part); d.Verdict == cause.Clean || d.Cause != nil && d.Cause.Kind == cause.APIError {
					t.Errorf("%s cut at byte %d: %s", name, at, gist(d))
				}
			}
		}
	}
}

func TestCountlessSitesDoNotHideAnotherKind(t *testing.T) {
	const sites = 3 * cause.MaxFindings
	d := diagnose(t, string(repeat(sites, siteReport))+siteReport(0)+"NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n")
	if d.Cause.Kind != cause.Hardware || len(d.OtherFindings) != cause.MaxFindings ||
		d.Unlisted != sites-cause.MaxFindings || d.OtherFindings[0].Count != 2 {
		t.Errorf("cause %s, %d others, %d unlisted", d.Cause.Kind, len(d.OtherFindings), d.Unlisted)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	for name, piece := range map[string]func(int) string{
		"sites":    siteReport,
		"one line": func(int) string { return strings.Repeat("x", 1<<10) },
		"ranks":    func(i int) string { return fmt.Sprintf("%d: ========= Stack overflow\n", i) },
		"errors": func(i int) string {
			return fmt.Sprintf("========= Program hit cudaErrorAssert (error 710) on CUDA API call to cudaCall%d.\n", i)
		},
	} {
		analyzer := cause.NewAnalyzer(cause.Options{})
		for i := range 40_000 {
			fmt.Fprint(analyzer, piece(i))
		}
		var memory runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&memory); memory.HeapAlloc > 24<<20 {
			t.Errorf("%s: %d MB in use", name, memory.HeapAlloc>>20)
		}
		runtime.KeepAlive(analyzer)
	}
}

func TestEarliestDoesNotWaitForTheEndOfARecord(t *testing.T) {
	for log, lastLine := range map[string]string{"harmless-then-fault.memcheck.log": "out of bounds\n",
		"null.gdb.log": "(small_faults.cu:6)\n"} {
		before, _, _ := strings.Cut(readLog(t, log), lastLine)
		analyzer := cause.NewAnalyzer(cause.Options{})
		if fmt.Fprint(analyzer, before); analyzer.Earliest() != nil {
			t.Errorf("%s: announced %q too early", log, analyzer.Earliest().Title)
		}
		fmt.Fprint(analyzer, lastLine)
		if f := analyzer.Earliest(); f == nil || f.Kernel != "touch" || f.Line != 6 {
			t.Errorf("%s: announced %+v", log, f)
		}
	}
}

func TestSetCauseKeepsTheFormerOne(t *testing.T) {
	d := diagnose(t, readLog(t, "leak.memcheck.log"))
	d.SetCause(&cause.Finding{Kind: cause.NaN, Kernel: "apply"})
	if all := d.Findings(); len(all) != 2 || all[0].Kind != cause.NaN || all[0].Fingerprint == "" || all[1].Kind != cause.Leak {
		t.Error(gist(d))
	}
}

func TestRankList(t *testing.T) {
	for ranks, want := range map[string]string{"3": "rank 3", "0 1": "ranks 0 and 1",
		"0 1 2 3 9": "ranks 0-3 and 9", "a-1 a-2": "ranks a-1 and a-2"} {
		if got := cause.RankList(strings.Fields(ranks)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLaunchesAreCounted(t *testing.T) {
	d := diagnose(t, strings.Repeat("[Launch of CUDA Kernel 0 (walk<<<(2,1,1),(64,1,1)>>>) on Device 0]\n", 2))
	if got := strings.Join(d.Account, " "); !strings.Contains(got, "2 kernel launches.") {
		t.Errorf("got %q", got)
	}
}
