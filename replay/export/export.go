// Package export writes a trace as a standalone CUDA program.
package export

import (
	"errors"

	"trace-triage/replay/trace"
)

// An Element is the type of the numbers in a buffer.
type Element string

// The types that can be searched for NaN and Inf.
const (
	Float16  Element = "float16"
	BFloat16 Element = "bfloat16"
	Float32  Element = "float32"
	Float64  Element = "float64"
)

// Options describes the failure that `make check` shows. The way to see it is
// the trace's Header.Oracle.
type Options struct {
	// Notes open repro.cu as a comment: what fails, and the chain that leads there.
	Notes []string
	// Padding is memcheck's --padding, in bytes.
	Padding int
	// ReadBack is where the oracles "nan" and "schedule" look. Zero means the
	// last read-back for "nan", and all of them for "schedule".
	ReadBack trace.OpID
	// Element is the type of that read-back, for "nan".
	Element Element
	// Runs is how often `make check` may run a flaky failure before it gives up. Zero means once.
	Runs int
}

// Write puts repro.cu, a Makefile and the files that they need into dir.
func Write(string, *trace.Trace, Options) error {
	return errors.New("exporting a reproducer is not built yet")
}
