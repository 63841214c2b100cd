package fakegpu

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"trace-triage/internal/gpu/worker"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// A Thread is a kernel's view of the device. Memory is arrays of 32-bit
// elements, and each access names the source line that a report should show.
// After a fault, the thread's further accesses do nothing.
type Thread struct {
	Block, Index      trace.Dim
	GridDim, BlockDim trace.Dim

	function function
	args     []byte
	ended    bool
}

// Global is blockIdx.x * blockDim.x + threadIdx.x.
func (t *Thread) Global() int { return t.Block[0]*t.BlockDim[0] + t.Index[0] }

// Arg returns an argument. Each takes 8 bytes.
func (t *Thread) Arg(i int) int { return int(binary.LittleEndian.Uint64(t.args[8*i:])) }

// BuiltWith reports whether the kernel's code holds some text, such as a comment in its PTX. That stands for another build.
func (t *Thread) BuiltWith(text string) bool { return bytes.Contains(t.function.code, []byte(text)) }

// Tool is the sanitizer's tool that the kernel runs under, or empty.
func (t *Thread) Tool() string { return t.function.tool }

// Variable returns the address of a variable of the kernel's module.
func (t *Thread) Variable(name string) int {
	at, _, _ := t.function.Variable(name)
	return int(at)
}

// Load returns array[index].
func (t *Thread) Load(line, array, index int) int32 {
	at := worker.Address(array + 4*index)
	if !t.access(line, "read", at) {
		return 0
	}
	if t.function.tool == "initcheck" && !t.function.isWritten(at) {
		t.report(line, "Uninitialized __global__ memory read of size 4 bytes", fmt.Sprintf("Address %#x", at))
	}
	return int32(binary.LittleEndian.Uint32(t.function.read(at, 4)))
}

// Store sets array[index].
func (t *Thread) Store(line, array, index int, value int32) {
	at := worker.Address(array + 4*index)
	if t.access(line, "write", at) {
		t.function.write(at, binary.LittleEndian.AppendUint32(nil, uint32(value)))
	}
}

// StoreUnseen is a store that initcheck misses, as it does those through a tensor map.
func (t *Thread) StoreUnseen(array, index int, value int32) {
	at := worker.Address(array + 4*index)
	binary.LittleEndian.PutUint32(t.function.pageOf(at).content[at%pageSize:], uint32(value))
}

// Assert kills the context unless the condition holds, or asserts are caught.
func (t *Thread) Assert(line int, condition bool, expression string) {
	if condition || t.ended {
		return
	}
	failed := worker.FailedAssert{
		File: t.function.File, Line: line, Function: parser.Demangle(t.function.Name), Expression: expression, Block: t.Block, Thread: t.Index,
	}
	if t.function.catching {
		t.ended, t.function.caught = true, append(t.function.caught, failed)
		return
	}
	fmt.Print(failed)
	t.Fail("CUDA_ERROR_ASSERT")
}

// AssertsAreCaught reports whether a failed assert lets the other threads go on.
func (t *Thread) AssertsAreCaught() bool { return t.function.catching }

// Race reports a race in shared memory between two lines, under racecheck.
func (t *Thread) Race(writeLine, readLine int) {
	filtered := slices.Contains(os.Args, "--kernel-name") && !slices.Contains(os.Args, "kernel_name="+t.function.Name)
	if t.function.tool == "racecheck" && !filtered {
		t.function.reports++
		fmt.Printf("========= Error: Race reported between Write access at %s\n=========     and Read access at %s [4 hazards]\n========= \n",
			t.site(writeLine), t.site(readLine))
	}
}

// Diverge reports a barrier that not all threads reach, under synccheck.
func (t *Thread) Diverge(line int) {
	if t.function.tool == "synccheck" {
		t.report(line, "Barrier error detected. Divergent thread(s) in block.", "")
	}
}

// Fail makes every later call of the driver return an error, such as CUDA_ERROR_NO_DEVICE.
func (t *Thread) Fail(name string) {
	t.ended, t.function.failure = true, &worker.DriverError{Name: name, Text: "simulated failure"}
}

// access checks an address. Without memcheck, only one outside the mapped pages faults.
func (t *Thread) access(line int, kind string, at worker.Address) bool {
	switch {
	case t.ended:
		return false
	case t.function.tool == "memcheck" && !holds(t.function.buffers, at):
		t.ended = true
		t.report(line, "Invalid __global__ "+kind+" of size 4 bytes", fmt.Sprintf("Access to %#x is out of bounds", at))
	case !t.function.isMapped(at):
		t.Fail("CUDA_ERROR_ILLEGAL_ADDRESS")
	}
	return !t.ended
}

func (t *Thread) report(line int, headline, address string) {
	t.function.reports++
	fmt.Printf("========= %s\n=========     at %s\n=========     by thread %v in block %v\n=========     %s\n========= \n",
		headline, t.site(line), t.Index, t.Block, address)
}

func (t *Thread) site(line int) string {
	return fmt.Sprintf("%s+0x100 in %s:%d", parser.Demangle(t.function.Name), t.function.File, line)
}
