package sanitizer

import (
	"sync/atomic"

	"trace-triage/parser/cause"
)

// A sanitizer makes only a few thousand reports a second, and a bad launch can
// owe millions. The first ones say all that there is to know.
const enoughReports = 1000

// A FloodGate says when a sanitizer has reported enough faults on the device.
type FloodGate struct {
	// First and Enough are closed at the first report, and when it is time to stop.
	First, Enough chan struct{}
	reports       atomic.Int64
}

// NewFloodGate returns a gate that has counted nothing.
func NewFloodGate() *FloodGate {
	return &FloodGate{First: make(chan struct{}), Enough: make(chan struct{})}
}

// Count is an analyzer's [cause.Options.OnReport].
func (g *FloodGate) Count(finding *cause.Finding) {
	if !finding.OnDevice {
		return
	}
	switch g.reports.Add(1) {
	case 1:
		close(g.First)
	case enoughReports:
		close(g.Enough)
	}
}
