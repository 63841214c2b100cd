package kernels

import (
	"fmt"
	"slices"

	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// A Shortfall is what a finished search did not try to take out. Operations have their ids in the original.
type Shortfall struct {
	// Culprits wrote the bad value in the original. They stay, though the value that they replaced fails too.
	Culprits []trace.OpID
	// Abandoned is what the search gave up on, since nearly all of it is needed.
	Abandoned []Scope
	// Unresolved says that some smaller candidates had no result.
	Unresolved bool
	// NarrowedTogether says that too many launches remain to narrow each by itself.
	NarrowedTogether bool
	// ZerosFail says that zeroed inputs cause the fault by themselves, so all that feeds the failing block stays.
	ZerosFail bool
	// Protected operations stay because zeros in their place would cause such a fault.
	Protected []trace.OpID
	// Held operations stay because an earlier search of this trace says so.
	Held []trace.OpID
	// Unsplit lists the launches of which single blocks were not taken out.
	Unsplit []Unsplit
}

// Minimal reports whether nothing was left untried, so that no one launch, transfer, block or input element can go.
func (s Shortfall) Minimal() bool {
	kept := len(s.Culprits) + len(s.Abandoned) + len(s.Protected) + len(s.Held) + len(s.Unsplit)
	return kept == 0 && !s.Unresolved && !s.NarrowedTogether && !s.ZerosFail
}

// A Scope is one list of items that a pass reduces.
type Scope struct {
	Items string // as one plural word: "launches", "blocks"
	// Op is the operation that has the items, or zero for those of the whole trace.
	Op trace.OpID
}

// An Unsplit is a launch, and what kept its blocks together.
type Unsplit struct {
	Op       trace.OpID
	Obstacle Obstacle
	// Err goes with Unguardable.
	Err error
}

// An Obstacle keeps chosen blocks of a launch from running without the others.
type Obstacle int

// The obstacles.
const (
	Cooperative Obstacle = iota + 1 // all blocks of such a launch must run
	Clustered                       // the blocks of a cluster run together
	Inseparable                     // a trial with chosen blocks had no result
	Unguardable                     // the kernel's code cannot take the guard that ends the other blocks
	LooksBack                       // each block waits for the one before it
)

// Facts describe a result.
type Facts struct {
	// Inputs are the non-zero input elements that remain, if they are few.
	Inputs []Value `json:"inputs,omitempty"`
	// Arguments are the scalar arguments of a launch that fails an assert.
	Arguments []Argument `json:"arguments,omitempty"`
	// Met are other faults, which only rejected candidates showed.
	Met []*cause.Finding `json:"other_faults_met,omitempty"`
	// RoughlyJudged says that the fault is not tied to one launch, so that
	// only a rough count of its reports shows that zeros do not cause it.
	RoughlyJudged bool `json:"-"`
}

// A Value is an element of a buffer.
type Value struct {
	// Buffer is a pointer as reports name it: buf3, or buf3+512.
	Buffer string `json:"buffer"`
	Index  int64  `json:"index"`
	Value  string `json:"value"`
	// Tensor and At name the element too, where the trace has tensors: int64[8, 128] and [5, 77].
	Tensor string      `json:"tensor,omitempty"`
	At     trace.Index `json:"at,omitempty"`
	// Collective is the operation of NCCL that delivered it, and Sender the member of the group that it came from.
	Collective string `json:"collective,omitempty"`
	Sender     *int   `json:"sender,omitempty"`
	// Moved says that the program has it at another index, which zeroing the other inputs has changed.
	Moved bool `json:"moved,omitempty"`
	// Op uploaded or wrote it.
	Op trace.OpID `json:"-"`

	place, start trace.Pointer // of the element, and of its tensor
}

// Place is where the element lies in the trace's memory.
func (v Value) Place() trace.Pointer { return v.place }

func (v Value) String() string {
	switch {
	case v.Tensor == "":
		return fmt.Sprintf("%s[%d] = %s", v.Buffer, v.Index, v.Value)
	case len(v.At) == 0:
		return v.Value
	default:
		return fmt.Sprintf("%s at %v of %s", v.Value, v.At, v.Tensor)
	}
}

// An Argument is a number that a kernel was given.
type Argument struct {
	Position int    `json:"position"` // from 1
	Value    string `json:"value"`
}

// A Link is what one launch wrote into one buffer.
type Link struct {
	Op       trace.OpID `json:"op"`
	Kernel   string     `json:"kernel"`
	Buffer   string     `json:"buffer"`
	Tensor   string     `json:"tensor,omitempty"`
	Elements int        `json:"elements_changed"`
	// Bad is an element without which the fault is gone.
	Bad *Value `json:"bad_value,omitempty"`
}

func (s *search) shortfall() Shortfall {
	shortfall := s.left
	shortfall.Culprits, shortfall.ZerosFail = s.ids(minimize.Of(s.culprits...)), s.zerosFail
	shortfall.Protected, shortfall.Held = s.ids(s.protected.Minus(s.held)), s.ids(s.held)
	for _, i := range s.those(s.best, isLaunch) {
		if s.shape(s.best, i).blocks.Len() == 1 {
			continue
		}
		obstacle, err := s.obstacle(i)
		if obstacle == 0 && clusterOf(s.Ops[i].Launch).Count() > 1 {
			obstacle = Clustered
		}
		if obstacle != 0 {
			shortfall.Unsplit = append(shortfall.Unsplit, Unsplit{s.Ops[i].ID, obstacle, err})
		}
	}
	return shortfall
}

func (s *search) facts() (Facts, error) {
	facts := Facts{RoughlyJudged: (s.faulting == none || s.judge.anyLaunch) && !s.traits.AnyCount}
	if s.faulting != none && s.target.Kind == cause.Assert {
		facts.Arguments = s.scalarArguments(s.faulting)
	}
	for _, fault := range s.judge.met {
		if !s.traits.Computed || fault.Op != s.target.Op { // Zeros make a NaN of an infinity, which is no other fault.
			facts.Met = append(facts.Met, fault.Finding)
		}
	}
	elements, err := s.inputElements()
	for _, e := range elements {
		facts.Inputs = append(facts.Inputs, s.value(e.upload, s.Ops[e.upload].Dst, e.index, s.inputType(e.upload), e.content))
	}
	return facts, err
}

// presented returns the best candidate as a result. Buffers that its replays moved lose their
// addresses: the fault is known to be the program's, so later replays may move them without a doubt.
func (s *search) presented() *trace.Trace {
	t := s.oracle.Present(s.build(s.best)).Trimmed()
	for id, buffer := range t.Buffers {
		if buffer.Memory == trace.Global || slices.Contains(s.latest.Moved, id) {
			buffer.Address = 0
			t.Buffers[id] = buffer
		}
	}
	t.Header.Oracle, t.Header.Held = s.oracle.Definition().Name, s.toHold()
	t.Header.Rearranged, t.Header.Incomplete, t.Outcome = s.valueHasMoved(), "", nil
	return t
}
