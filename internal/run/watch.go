package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"trace-triage/internal/coredump"
	"trace-triage/internal/process"
	"trace-triage/internal/toolkit"
	"trace-triage/parser/cause"
)

// A sanitizer makes only a few thousand reports a second, and a bad launch can
// owe millions. The first ones say all that there is to know.
const (
	enoughReports = 1000
	// afterFinding is how long a run may go on after its first device fault.
	afterFinding = 10 * time.Second
)

// A floodGate says when a sanitizer has reported enough.
type floodGate struct {
	reports       atomic.Int64
	first, enough chan struct{}
}

func newFloodGate() *floodGate {
	return &floodGate{first: make(chan struct{}), enough: make(chan struct{})}
}

func (g *floodGate) count(finding *cause.Finding) {
	if !finding.OnDevice {
		return
	}
	switch g.reports.Add(1) {
	case 1:
		close(g.first)
	case enoughReports:
		close(g.enough)
	}
}

// An ending says why a run ended.
type ending int

const (
	byItself ending = iota
	cutShort        // it had reported enough
	timedOut
	interrupted
)

// watch waits until the program ends or should be stopped. Meanwhile it notes the libraries in use.
func (s *session) watch(ctx context.Context, program *process.Process, gate *floodGate, dumps coredump.Folder) ending {
	started, limit, first := time.Now(), process.Deadline(s.Timeout), gate.first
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
		case <-gate.enough:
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
