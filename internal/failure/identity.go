// Package failure says when two findings are the same failure, and what a driver's error means.
package failure

import (
	"fmt"
	"path"

	"trace-triage/parser"
	"trace-triage/parser/cause"
)

// A Strength says how much of two findings must agree. None looks at an address, an instruction, a thread or a block.
type Strength int

// The strengths, from the weakest.
const (
	// AcrossTools is for reports by different tools, of which one may lack the line.
	AcrossTools Strength = iota
	// AcrossEdits is for a source file that is being reduced, so that its lines move.
	AcrossEdits
	// InProgram sets a program's own report against a replay's, which alone can tell a use after free from an overrun.
	InProgram
	// InReplay is for two replays of one trace. Package oracle adds the buffer, and the side of it that was overrun.
	InReplay
	// Fingerprint is the hash that package cause gives each finding. Baselines store it, so it never changes.
	Fingerprint
)

// An Identity is what counts of a finding at some strength.
type Identity struct {
	Kind   cause.Kind
	Kernel string
	Site   string // file and line, or else the function
	Access parser.Access
	// Detail tells apart failures that have no line: an assertion, a driver's error, or NaN from Inf.
	Detail string
}

// Of returns a finding's identity.
func Of(f *cause.Finding, strength Strength) Identity {
	switch strength {
	case AcrossTools:
		if f.Kind == cause.Assert { // Its own line names the innermost function, and a tool names the kernel.
			return Identity{Kind: f.Kind}
		}
		return Identity{Kind: f.Kind, Kernel: f.Kernel}
	case AcrossEdits:
		return Identity{f.Kind, f.Kernel, f.Function, f.Access, f.Assertion}
	case InProgram:
		id := Of(f, InReplay)
		if id.Kind == cause.UseAfterFree {
			id.Kind = cause.InvalidAddress
		}
		if id.Kind == cause.Race {
			id.Site = ""
		}
		if id.Kind == cause.Assert && f.File != "" { // Its own line names a function, or for Triton none.
			id.Kernel = ""
		}
		return id
	case InReplay:
		id := Identity{f.Kind, f.Kernel, f.Function, f.Access, f.Error}
		if f.File != "" {
			id.Site, id.Detail = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line), ""
		}
		if f.Kind == cause.Race { // A tool may name either side first.
			id.Access = ""
		}
		return id
	default:
		return Identity{Detail: f.Fingerprint}
	}
}

// Same reports whether two findings are one failure.
func Same(a, b *cause.Finding, strength Strength) bool {
	return Of(a, strength) == Of(b, strength) && (strength != AcrossTools || a.Line == b.Line || a.Line == 0 || b.Line == 0)
}

// Like returns a test for the findings that are the same failure as f.
func Like(f *cause.Finding, strength Strength) func(*cause.Finding) bool {
	return func(other *cause.Finding) bool { return Same(f, other, strength) }
}
