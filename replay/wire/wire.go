// Package wire is the protocol between trace-triage and its worker. It is
// private to one release: the two must come from the same build.
//
// Requests go to the worker's standard input, as a gob stream. Sanitizer
// reports, kernel printf and asserts fill its output, so each reply is a line
// of JSON in that stream, marked with a nonce that the worker gets as its
// argument. That also tells which operation the text around it belongs to.
//
// Deprecated: It serves only this module, and should have been internal.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// Protocol changes with any type in this package.
const Protocol = 4

// Version is the first release's protocol.
//
// Deprecated: Use [Protocol].
const Version = 1

// FileFlag and a file's name, in the place of the nonce, make the worker run
// the one request in that file and send no replies.
const FileFlag = "--request"

// A Request starts a trial or, with a nil Trial, asks the running one to end
// after its current operation.
type Request struct {
	Trial *Trial
}

// A Trial is one run of a trace.
type Trial struct {
	Trace []byte // the text of trace.jsonl
	Blobs string
	// Code gives, by module, a file to load in the place of the recorded code.
	Code map[int]string
	// Serial makes the worker announce each piece of work, and wait for it.
	Serial bool
	// CatchAsserts, in a serial trial, makes a failed assert end the trial but not the worker.
	CatchAsserts bool
	// Unwritten leaves fresh buffers as they are, for initcheck.
	Unwritten bool
	Probes    []Probe
	Watches   []Watch
	// Bounded says that the sanitizer must know each buffer's bounds.
	Bounded bool
	// Moved lists buffers that go anywhere but to their recorded addresses.
	Moved []int
	// MayMove lets the worker move a buffer whose address it cannot have. Otherwise the trial fails.
	MayMove bool
}

// A Probe looks at memory after an operation, or at the end where After is zero.
type Probe struct {
	After, Buffer int
	Offset, Size  int64
	WantBytes     bool
}

// A Reply has one field set.
type Reply struct {
	Ready  *Ready      `json:"ready,omitempty"`
	Placed []Placement `json:"placed,omitempty"`
	Begin  int         `json:"begin,omitempty"` // an operation of a serial trial
	Done   *Done       `json:"done,omitempty"`
}

// Ready is the worker's first reply.
type Ready struct {
	Version      int    `json:"version"`
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	Driver       string `json:"driver"`
}

// A Placement is the address of a buffer that has moved.
type Placement struct {
	Buffer  int    `json:"buffer"`
	Address uint64 `json:"address"`
}

// Done ends a trial.
type Done struct {
	Stopped   bool            `json:"stopped,omitempty"` // on request
	ReadBacks map[int]string  `json:"read_backs,omitempty"`
	Probes    map[int]Reading `json:"probes,omitempty"`  // by index
	Watches   map[int]Sight   `json:"watches,omitempty"` // likewise
	Failure   *Failure        `json:"failure,omitempty"`
	// Spent says that the worker cannot give a later trial a fresh start, and exits.
	Spent bool `json:"spent,omitempty"`
}

// A Reading is what a probe saw, with pointer words zeroed.
type Reading struct {
	Hash  string `json:"hash"`
	Bytes []byte `json:"bytes,omitempty"`
}

// A Failure is the error that ended a trial early.
type Failure struct {
	Op      int    `json:"op,omitempty"`
	Name    string `json:"name,omitempty"` // the driver's: CUDA_ERROR_ILLEGAL_ADDRESS
	Message string `json:"message"`
	// AddressTaken says that nothing ran, since a buffer could not be put where it was recorded.
	AddressTaken bool `json:"address_taken,omitempty"`
	// Caught says that it is an assert which the worker caught.
	Caught bool `json:"caught,omitempty"`
}

// WriteReply writes a reply in one piece.
func WriteReply(w io.Writer, nonce string, reply Reply) error {
	text, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", nonce, text)
	return err
}

// CutReply splits a line of the worker's output into other text and the reply,
// if there is one. A kernel's printf may have left its line open.
func CutReply(line []byte, nonce string) (text []byte, reply *Reply, err error) {
	text, encoded, found := bytes.Cut(line, []byte(nonce))
	if !found {
		return line, nil, nil
	}
	if err := json.Unmarshal(encoded, &reply); err != nil {
		return text, nil, fmt.Errorf("the worker's reply is damaged: %w", err)
	}
	return text, reply, nil
}
