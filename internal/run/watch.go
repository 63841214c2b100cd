package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"trace-triage/internal/coredump"
	"trace-triage/internal/process"
	"trace-triage/internal/sanitizer"
	"trace-triage/internal/toolkit"
)

// afterFinding is how long a run may go on after its first device fault.
const afterFinding = 10 * time.Second

// An ending says why a run ended.
type ending int

const (
	byItself ending = iota
	cutShort        // it had reported enough
	timedOut
	interrupted
)

// watch waits until the program ends or should be stopped. Meanwhile it notes the libraries in use.
func (s *session) watch(ctx context.Context, program *process.Process, gate *sanitizer.FloodGate, dumps coredump.Folder) ending {
	started, limit, first := time.Now(), process.Deadline(s.Timeout), gate.First
	var patience <-chan time.Time
	for {
		// Libraries load early in a short run, and at any time in a long one.
		look := time.After(min(50*time.Millisecond+time.Since(started)/16, 5*time.Second))
		select {
		case <-program.Done():
			if ctx.Err() != nil { // Ctrl-C reached the program first.
				return interrupted
			}
			return byItself
		case <-ctx.Done():
			return interrupted
		case <-limit:
			return timedOut
		case <-first:
			first, patience = nil, time.After(afterFinding)
		case <-patience:
			return cutShort
		case <-gate.Enough:
			return cutShort
		case <-look:
			members := program.Members()
			s.noteLibraries(members)
			if patience == nil && dumps != "" && dumps.Written(members) > 0 { // A server outlives its fault.
				patience = time.After(afterFinding)
			}
		}
	}
}

func (s *session) noteLibraries(processes []int) {
	for _, id := range processes {
		libraries, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", id)) // The process may have ended.
		s.notePools(string(libraries))
		s.usedDriver = s.usedDriver || bytes.Contains(libraries, []byte("/libcuda.so"))
	}
}

func (s *session) notePools(text string) {
	for _, pool := range toolkit.PoolsIn(text) {
		alreadyOff := slices.Contains(os.Environ(), pool.Off)
		if !alreadyOff && !slices.ContainsFunc(s.pools, func(known toolkit.Pool) bool { return known.Name == pool.Name }) {
			s.pools = append(s.pools, pool)
		}
	}
}
