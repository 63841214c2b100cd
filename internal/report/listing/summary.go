// Package listing describes a trace to people: what it holds, what of it cannot
// be replayed, and its operations with repeats folded.
package listing

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"trace-triage/internal/failure/sticky"
	"trace-triage/internal/text/page"
	"trace-triage/internal/text/words"
	"trace-triage/replay/trace"
)

// A Summary counts what a trace holds.
type Summary struct {
	Operations int `json:"operations"`
	Launches   int `json:"launches"`
	Kernels    int `json:"kernels"`
	Buffers    int `json:"buffers"`
	// Streams counts the legacy stream too, if anything is in it.
	Streams       int   `json:"streams"`
	UploadedBytes int64 `json:"uploaded_bytes"`
	ReadBacks     int   `json:"read_backs"`
	// Failures and Unsupported have an entry for each call and reason, in the order of their first.
	Failures    []Mark `json:"failures"`
	Unsupported []Mark `json:"unsupported"`
	Incomplete  string `json:"incomplete,omitempty"`
	// Unseen says why Python stacks or operators are missing.
	Unseen []string `json:"unseen,omitempty"`
}

// A Mark is a call that failed or cannot be replayed.
type Mark struct {
	Call   string     `json:"call"`
	Detail string     `json:"detail"`
	Count  int        `json:"count"`
	First  trace.OpID `json:"first_op"`
}

func (m Mark) asFailure() string {
	return fmt.Sprintf("%s returned %s (operation %d)", m.Call, m.Detail, m.First)
}

// Summarize counts the operations of a trace.
func Summarize(t *trace.Trace) Summary {
	s := Summary{
		Operations: len(t.Ops), Kernels: len(t.Kernels), Buffers: len(t.Buffers),
		Failures: []Mark{}, Unsupported: []Mark{}, Incomplete: t.Header.Incomplete, Unseen: t.Header.Unseen,
	}
	streams := map[trace.StreamID]bool{}
	for i := range t.Ops {
		op := &t.Ops[i]
		if t.InStream(op) {
			streams[op.Stream] = true
		}
		//exhaustive:ignore no other kind is counted
		switch op.Kind {
		case trace.Launch:
			s.Launches++
		case trace.Upload, trace.HostWrite:
			s.UploadedBytes += op.Size
		case trace.ReadBack:
			s.ReadBacks++
		case trace.Failure:
			s.Failures = marked(s.Failures, op)
		case trace.Unsupported:
			s.Unsupported = marked(s.Unsupported, op)
		}
	}
	s.Streams = len(streams)
	return s
}

func marked(marks []Mark, op *trace.Op) []Mark {
	i := slices.IndexFunc(marks, func(m Mark) bool { return m.Call == op.Call && m.Detail == op.Detail })
	if i < 0 {
		return append(marks, Mark{op.Call, op.Detail, 1, op.ID})
	}
	marks[i].Count++
	return marks
}

// Counts gives the numbers in one line.
func (s Summary) Counts() string {
	return fmt.Sprintf("%s of %s in %s, %s, %s uploaded, %s", words.Count(s.Launches, "launch"), words.Count(s.Kernels, "kernel"),
		words.Count(s.Streams, "stream"), words.Count(s.Buffers, "buffer"),
		humanize.IBytes(uint64(s.UploadedBytes)), words.Count(s.ReadBacks, "read-back"))
}

// Warnings says, a line each, what failed and where a replay would fall short of the program.
func (s Summary) Warnings() []string {
	var lines []string
	// Libraries try calls and go on when refused, as NCCL does with kernels for other GPUs. That must not hide a kernel's fault.
	fault := slices.IndexFunc(s.Failures, func(m Mark) bool { _, isFault := sticky.Named(m.Detail); return isFault })
	if fault > 0 {
		lines = append(lines, "first sign of a GPU fault: "+s.Failures[fault].asFailure(), "failed before it: "+s.Failures[0].asFailure())
	} else if len(s.Failures) > 0 {
		lines = append(lines, "first failed call: "+s.Failures[0].asFailure())
	}
	for _, m := range s.Unsupported {
		lines = append(lines,
			fmt.Sprintf("cannot be replayed: %s (%s, %s from operation %d)", m.Detail, m.Call, words.Count(m.Count, "time"), m.First))
	}
	for _, why := range s.Unseen {
		lines = append(lines, "without Python lines or tensors: "+why)
	}
	if s.Incomplete != "" {
		lines = append(lines, "incomplete: "+s.Incomplete)
	}
	for i := range lines {
		lines[i] = page.Safe(lines[i])
	}
	return lines
}

// MayBeCut reports whether a program's recording lacks its last record, and does not say why.
func MayBeCut(t *trace.Trace) bool {
	return t.Outcome == nil && len(t.Header.Command) > 0 && t.Header.Oracle == "" && t.Header.Incomplete == ""
}
