package shrink

import (
	"bytes"
	"fmt"
	"io"

	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// A Result is the answer of a search. Without a failure to keep, its verdict is
// inconclusive and only Before, Trials and Seconds are set.
type Result struct {
	*cause.Diagnosis
	Oracle  string  `json:"oracle,omitempty"`
	Output  string  `json:"output,omitempty"`
	Trials  int     `json:"trials"`
	Seconds float64 `json:"seconds"`
	Before  Size    `json:"before"`
	After   Size    `json:"after,omitzero"`

	Launches []Launch `json:"launches,omitempty"`
	// Inputs are the non-zero input elements that remain, if they are few.
	Inputs []Value `json:"inputs,omitempty"`
	// Chain is what the other launches write on the way to the fault, in order.
	Chain []Link `json:"chain,omitempty"`
	// Arguments are the scalar arguments of the launch at fault.
	Arguments []Argument `json:"arguments,omitempty"`
	// Met are other faults, which only rejected candidates showed.
	Met []*cause.Finding `json:"other_faults_met,omitempty"`

	// Minimal means that no one launch, transfer, block or input element can go.
	Minimal bool `json:"minimal"`
	// Stopped says what ended the search early.
	Stopped Stop `json:"stopped,omitempty"`
	// Rate is that of the result, in a fresh process. Without a failure it is not confirmed.
	Rate minimize.Rate `json:"rate,omitzero"`
}

// A Stop is a reason to end a search before its fixed point.
type Stop string

// The reasons.
const (
	TimeLimit   Stop = "time-limit"
	Interrupted Stop = "interrupted"
)

// A Size measures a trace.
type Size struct {
	Launches int   `json:"launches"`
	Blocks   int64 `json:"blocks"`
	// InputBytes counts the uploaded bytes that are not zero.
	InputBytes int64 `json:"input_bytes"`
}

// A Launch is one that remains.
type Launch struct {
	Op     trace.OpID `json:"op"`
	Kernel string     `json:"kernel"`
	Grid   trace.Dim  `json:"grid"`
	// OriginalGrid is set if gridDim changed.
	OriginalGrid trace.Dim `json:"original_grid,omitzero"`
	BlockCount   int64     `json:"block_count"`
	// Blocks are the first few of those that run, unless all do.
	Blocks []trace.Dim `json:"blocks,omitempty"`
	// Caller is the host frame that launched it.
	Caller string `json:"caller,omitempty"`
}

// A Value is an element of a buffer.
type Value struct {
	// Buffer is a pointer as reports name it: buf3, or buf3+512.
	Buffer string `json:"buffer"`
	Index  int64  `json:"index"`
	Value  string `json:"value"`
}

func (v Value) String() string { return fmt.Sprintf("%s[%d] = %s", v.Buffer, v.Index, v.Value) }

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
	Elements int        `json:"elements_changed"`
	// Bad is an element without which the fault is gone.
	Bad *Value `json:"bad_value,omitempty"`
}

// sizeOf measures a trace.
func sizeOf(t *trace.Trace) (Size, error) {
	var size Size
	for i := range t.Ops {
		switch op := &t.Ops[i]; {
		case isLaunch(op):
			size.Launches++
			size.Blocks += op.Launch.BlockCount()
		case hasData(op):
			count, err := inputBytes(t.Blobs, op)
			if err != nil {
				return size, err
			}
			size.InputBytes += count
		}
	}
	return size, nil
}

// A nonZeroCounter counts the bytes written to it that are not zero.
type nonZeroCounter int64

func (n *nonZeroCounter) Write(p []byte) (int, error) {
	*n += nonZeroCounter(len(p) - bytes.Count(p, []byte{0}))
	return len(p), nil
}

// inputBytes streams an upload, which may be larger than is wise to hold.
func inputBytes(blobs trace.Blobs, op *trace.Op) (int64, error) {
	blob, err := blobs.Open(op.Data.Blob)
	if err != nil {
		return 0, err
	}
	defer blob.Close() //nolint:errcheck // only read
	var count nonZeroCounter
	for _, piece := range op.Data.Stored(op.Size) {
		if _, err := io.Copy(&count, io.NewSectionReader(blob, piece.From, piece.Size)); err != nil {
			return 0, err
		}
	}
	return int64(count), nil
}
