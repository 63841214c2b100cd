// Package ptx finds a module's PTX, and rewrites its kernels to run only chosen blocks.
package ptx

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"trace-triage/internal/cubin"
	"trace-triage/replay/trace"
)

// ErrNone means that a module holds no PTX that the GPU could compile.
var ErrNone = errors.New("its module has no PTX for this GPU")

// Of returns the PTX of a module in a trace, or ErrNone.
func Of(t *trace.Trace, module trace.ModuleID) (string, error) {
	hash := t.Modules[module].Image
	if hash == "" {
		return "", ErrNone
	}
	image, err := t.Blobs.Get(hash)
	if err != nil {
		return "", err
	}
	return In(image, t.Header.GPU.Architecture)
}

// In returns the newest PTX in a module's image that an architecture, such as
// "sm_90", can run, or ErrNone.
func In(image []byte, architecture string) (string, error) {
	if !cubin.IsFatbin(image) {
		if cubin.IsCubin(image) || !bytes.Contains(image, []byte(".version")) {
			return "", ErrNone
		}
		return strings.TrimRight(string(image), "\x00"), nil
	}
	entries, err := cubin.Entries(image)
	if err != nil {
		return "", err
	}
	var newest int
	if _, err := fmt.Sscanf(architecture, "sm_%d", &newest); err != nil {
		newest = math.MaxInt
	}
	entries = slices.DeleteFunc(entries, func(e cubin.Entry) bool { return !e.IsPTX || e.Architecture > newest })
	if len(entries) == 0 {
		return "", ErrNone
	}
	// Of equals the last wins: sm_90a follows sm_90.
	slices.Reverse(entries)
	code, err := slices.MaxFunc(entries, func(a, b cubin.Entry) int { return a.Architecture - b.Architecture }).Code()
	return string(code), err
}
