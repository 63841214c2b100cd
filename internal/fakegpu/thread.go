package fakegpu

import (
	"encoding/binary"
	"fmt"

	"trace-triage/internal/worker"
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

// Variable returns the address of a variable of the kernel's module.
func (t *Thread) Variable(name string) int {
	at, _, _ := t.function.Variable(name)
	return int(at)
}

// Load returns array[index].
func (t *Thread) Load(line, array, index int) int32 {
	at := worker.Address(array + 4*index)
	a, offset := t.access(line, "read", at)
	if a == nil {
		return 0
	}
	if !a.written[offset] && t.function.tool == "initcheck" {
		t.report(line, "Uninitialized __global__ memory read of size 4 bytes", fmt.Sprintf("Address %#x", at))
	}
	return int32(binary.LittleEndian.Uint32(a.content[offset:]))
}

// Store sets array[index].
func (t *Thread) Store(line, array, index int, value int32) {
	at := worker.Address(array + 4*index)
	if a, _ := t.access(line, "write", at); a != nil {
		t.function.write(at, binary.LittleEndian.AppendUint32(nil, uint32(value)))
	}
}

// Assert kills the context unless the condition holds.
func (t *Thread) Assert(line int, condition bool, expression string) {
	if condition || t.ended {
		return
	}
	fmt.Printf("%s:%d: %s: block: [%d,%d,%d], thread: [%d,%d,%d] Assertion `%s` failed.\n", t.function.File, line,
		parser.Demangle(t.function.Name), t.Block[0], t.Block[1], t.Block[2], t.Index[0], t.Index[1], t.Index[2], expression)
	t.Fail("CUDA_ERROR_ASSERT")
}

// Race reports a race in shared memory between two lines, under racecheck.
func (t *Thread) Race(writeLine, readLine int) {
	if t.function.tool == "racecheck" {
		t.function.reports++
		fmt.Printf("========= Error: Race reported between Write access at %s\n=========     and Read access at %s [4 hazards]\n========= \n",
			t.site(writeLine), t.site(readLine))
	}
}

// Fail makes every later call of the driver return an error, such as CUDA_ERROR_NO_DEVICE.
func (t *Thread) Fail(name string) {
	t.ended, t.function.failure = true, &worker.DriverError{Name: name, Text: "simulated failure"}
}

// access checks an address. Without memcheck, only one below every allocation faults.
func (t *Thread) access(line int, kind string, at worker.Address) (*allocation, int64) {
	if t.ended {
		return nil, 0
	}
	a, offset := t.function.find(at, 4)
	switch {
	case a != nil:
	case t.function.tool == "memcheck":
		t.ended = true
		t.report(line, "Invalid __global__ "+kind+" of size 4 bytes", fmt.Sprintf("Access to %#x is out of bounds", at))
	case at < 1<<40 || at > t.function.next+2<<20:
		t.Fail("CUDA_ERROR_ILLEGAL_ADDRESS")
	}
	return a, offset
}

func (t *Thread) report(line int, headline, address string) {
	t.function.reports++
	fmt.Printf("========= %s\n=========     at %s\n=========     by thread %v in block %v\n=========     %s\n========= \n",
		headline, t.site(line), t.Index, t.Block, address)
}

func (t *Thread) site(line int) string {
	return fmt.Sprintf("%s+0x100 in %s:%d", parser.Demangle(t.function.Name), t.function.File, line)
}
