package run

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"trace-triage/internal/failure"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/launch"
	"trace-triage/internal/program/tool"
	"trace-triage/parser/cause"
)

// hiddenByPools are the faults that a memory pool can hide. Anything else that
// shows only without the pool, such as running out of memory, is the retry's doing.
var hiddenByPools = []cause.Kind{cause.InvalidAddress, cause.UseAfterFree, cause.Uninitialized}

func (s *runner) poolSettings() []string { return toolkit.PoolsOff(s.pools) }

func (s *runner) noteLibraries(processes []int) {
	for _, id := range processes {
		libraries, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", id)) // The process may have ended.
		s.notePools(string(libraries))
		s.usedDriver = s.usedDriver || bytes.Contains(libraries, []byte("/libcuda.so"))
	}
}

func (s *runner) notePools(text string) {
	for _, pool := range toolkit.PoolsIn(text) {
		if !pool.IsOff() && !slices.ContainsFunc(s.pools, func(known toolkit.Pool) bool { return known.Name == pool.Name }) {
			s.pools = append(s.pools, pool)
		}
	}
}

// poolsMayHide reports whether memcheck should look again, without the pools.
func (in *investigation) poolsMayHide() bool {
	if len(in.poolSettings()) == 0 || in.isRank() {
		return false
	}
	return !slices.ContainsFunc(in.own, func(run *Run) bool {
		found := run.finding()
		return !run.completed() || found != nil && found.OnDevice
	})
}

// causedByRetry reports whether a run without the pools went wrong in a way
// that the program as it is did not, and that no pool could have hidden.
func (in *investigation) causedByRetry(retry *Run) bool {
	findings := retry.Diagnosis.Findings()
	if len(findings) == 0 {
		failedBefore := slices.ContainsFunc(in.own, func(run *Run) bool { return run.Failed && run.Variant != noPool })
		// A graph's capture fails without the pool, also in a program that fails anyway.
		newError := retry.Remarks.RaisedError && !slices.ContainsFunc(in.own, func(run *Run) bool { return run.Remarks.RaisedError })
		return retry.Ending != launch.Interrupted && !retry.completed() || retry.Failed && (!failedBefore || newError)
	}
	first := findings[0]
	if !first.OnDevice || !slices.Contains(hiddenByPools, first.Kind) {
		return !in.seenWithPools(first)
	}
	// After a failed allocation or capture, a kernel faults through no bug of its own.
	return slices.ContainsFunc(findings, func(other *cause.Finding) bool {
		return other.Kind == cause.APIError && other.LogLine < first.LogLine && !in.seenWithPools(other)
	})
}

func (in *investigation) seenWithPools(finding *cause.Finding) bool {
	return slices.ContainsFunc(in.own, func(run *Run) bool {
		return run.Variant != noPool && slices.ContainsFunc(run.Diagnosis.Findings(), failure.Like(finding, failure.Fingerprint))
	})
}

// failedRetry returns the run of memcheck that went wrong for lack of the pools, or nil.
func (in *investigation) failedRetry() *Run {
	return in.first(func(run *Run) bool { return run.discounted && run.Tool == tool.Memcheck && run.Variant == noPool })
}

// poolCaveats says which pools may still hide an overrun from memcheck.
func (in *investigation) poolCaveats() []string {
	if !slices.ContainsFunc(in.own, func(run *Run) bool { return run.Tool == tool.Memcheck && !run.isUnsupported() }) {
		return nil
	}
	var caveats []string
	for _, pool := range in.pools {
		const hides = "The program uses %s's memory pool, and memcheck sees no overrun that stays inside a pool. "
		switch {
		case pool.Off == "":
			caveats = append(caveats, fmt.Sprintf(hides+"To see those: %s.", pool.Name, pool.Advice))
		case pool.Followed && in.first(func(run *Run) bool { return run.Variant == byTensor }) != nil:
			caveats = append(caveats, fmt.Sprintf("With %s the program failed in a new way, which is not counted against it. "+
				"A replay held its launches to their own tensors instead, except those of NVIDIA's libraries.", pool.Off))
		case in.failedRetry() != nil:
			caveats = append(caveats,
				fmt.Sprintf(hides+"With %s the program failed in a new way, which is not counted against it.", pool.Name, pool.Off))
		case !in.poolsOff:
			caveats = append(caveats, fmt.Sprintf(hides+"To see those: set %s.", pool.Name, pool.Off))
		}
	}
	if in.tensorCaveat != "" {
		caveats = append(caveats, in.tensorCaveat)
	}
	return caveats
}
