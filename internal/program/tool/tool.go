// Package tool describes what can watch a program or a replay: each tool's
// name, its blind spots, and the options that it gets in each version.
package tool

import (
	"slices"

	"github.com/dustin/go-humanize/english"
)

// A Tool is a way to run a program.
type Tool string

// The tools.
const (
	Native    Tool = "native"
	Memcheck  Tool = "memcheck"
	Initcheck Tool = "initcheck"
	Racecheck Tool = "racecheck"
	Synccheck Tool = "synccheck"
	GDB       Tool = "gdb"
	Coredump  Tool = "coredump" // natively, with a GPU core dump at a fault
)

// Lists of tools, in the order in which they must run. Corrupt memory misleads the later ones, so memcheck is early.
var (
	Sanitizers = []Tool{Memcheck, Initcheck, Racecheck, Synccheck}
	Usual      = slices.Concat([]Tool{Native}, Sanitizers)
	All        = slices.Concat(Usual, []Tool{GDB, Coredump})
)

// Coverage says what a tool sees, and what it leaves open when it finds nothing.
type Coverage struct {
	Checks string
	// BlindInLog is for a log that a user made. BlindInReplay differs, since a replay has a gap after each buffer.
	BlindInLog, BlindInReplay string
	// MissedAlone is what it misses and any other tool would see.
	MissedAlone string
	// HiddenByPools says that a memory pool hides what it looks for.
	HiddenByPools bool
}

var coverage = map[Tool]Coverage{
	Native: {BlindInReplay: "No tool watched it: small overruns, races and reads of unwritten memory go unseen."},
	Memcheck: {
		Checks: "invalid addresses", HiddenByPools: true,
		BlindInLog: "memcheck does not see races, uninitialized reads, or an overrun that lands in another buffer. " +
			"Memory pools, such as PyTorch's, hide most overruns.",
		BlindInReplay: "memcheck does not see races, reads of unwritten memory, or an overrun that stays inside a memory pool's block.",
	},
	Initcheck: {
		Checks: "reads of unwritten global memory", HiddenByPools: true,
		BlindInLog:    "initcheck sees only reads of global memory that nothing wrote. Memory that a pool hands out again counts as written.",
		BlindInReplay: "initcheck sees only reads of unwritten global memory, and takes a pool's reused block as written.",
	},
	Racecheck: {
		Checks:        "races in shared memory",
		BlindInLog:    "racecheck sees only shared memory: not bad addresses, nor races on global memory or between streams.",
		BlindInReplay: "racecheck sees only races in shared memory, not those in global memory or between streams.",
	},
	Synccheck: {
		Checks:        "misused barriers",
		BlindInLog:    "synccheck sees only the misuse of barriers: not bad addresses, races or uninitialized reads.",
		BlindInReplay: "synccheck sees only the misuse of barriers and warp masks.",
	},
	GDB: {BlindInLog: "cuda-gdb sees only what the hardware traps. A small overrun, a race or an uninitialized read raises no exception."},
	// The driver's dump of such a fault begins too late.
	Coredump: {MissedAlone: "a fault in a kernel's last instruction just before the program ends"},
}

// Coverage returns what the tool sees.
func (t Tool) Coverage() Coverage { return coverage[t] }

// IsSanitizer reports whether it is one of compute-sanitizer's.
func (t Tool) IsSanitizer() bool { return slices.Contains(Sanitizers, t) }

// IsNative reports whether the program runs by itself, at its own speed.
func (t Tool) IsNative() bool { return t == Native || t == Coredump }

// List joins names as in "memcheck, initcheck and racecheck".
func List(tools []Tool, conjunction string) string {
	names := make([]string, len(tools))
	for i, each := range tools {
		names[i] = string(each)
	}
	return english.WordSeries(names, conjunction)
}
