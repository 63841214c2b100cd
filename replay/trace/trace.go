// Package trace reads, writes and validates recordings of a program's GPU work.
//
// A trace is a directory. Its file trace.jsonl holds a header, declarations
// and operations, one to a line; its folder blobs holds code and data, each
// named by its SHA-256. Nothing in an operation is an address: a pointer is a
// buffer and an offset, so two runs of one program give equal operations.
package trace

// Version is the newest format that this package reads, and the one it writes.
const Version = 1

// Ids count from 1, in the order of declaration. Zero means none.
type (
	// OpID names an operation. Minimizing a trace leaves gaps, and never renumbers.
	OpID int
	// BufferID names an allocation or a module's variable.
	BufferID int
	// ModuleID names a unit of loaded code.
	ModuleID int
	// KernelID names a function of one module.
	KernelID int
	// StreamID names a stream.
	StreamID int
	// EventID names an event. Events need no declaration.
	EventID int
	// SiteID names a host call stack.
	SiteID int
)

// LegacyStream is the default stream, which orders itself against every stream
// that is not NonBlocking. It needs no declaration.
const LegacyStream StreamID = 0

// A Trace is one process's GPU work. Copies may share everything that they do
// not change, so treat what a trace holds as read-only.
type Trace struct {
	Header  Header
	Modules map[ModuleID]Module
	Kernels map[KernelID]Kernel
	Buffers map[BufferID]Buffer
	Streams map[StreamID]Stream
	Sites   map[SiteID]Site
	// Ops is in the order in which the host issued them, and by rising id.
	Ops []Op
	// Outcome is nil when the recording did not see the program end.
	Outcome *Outcome
	Blobs   Blobs
}

// New returns an empty trace whose code and data are in blobs.
func New(header Header, blobs Blobs) *Trace {
	return &Trace{
		Header:  header,
		Modules: map[ModuleID]Module{},
		Kernels: map[KernelID]Kernel{},
		Buffers: map[BufferID]Buffer{},
		Streams: map[StreamID]Stream{},
		Sites:   map[SiteID]Site{},
		Blobs:   blobs,
	}
}

// WithOps returns a trace of other operations over the same declarations.
func (t *Trace) WithOps(ops []Op) *Trace {
	other := *t
	other.Ops = ops
	return &other
}

// A Header says what was recorded, and where.
type Header struct {
	Command []string `json:"command,omitempty"`
	// Python is the path of the interpreter that ran the program, if one did.
	Python string `json:"python,omitempty"`
	// Environment holds the CUDA-related variables only.
	Environment map[string]string `json:"environment,omitempty"`
	// Rank is the launcher's number for the process, if it had one.
	Rank string `json:"rank,omitempty"`
	GPU  GPU    `json:"gpu,omitzero"`
	// Tools maps "trace-triage", "cupti" and the like to their versions.
	Tools map[string]string `json:"tools,omitempty"`
	// Instrument is what the recorder did to the schedule: "sync", "blocking" or nothing.
	Instrument string `json:"instrument,omitempty"`
	// StartAt is the number of the first recorded launch, counted from 1, in a
	// trace that begins with a snapshot of memory.
	StartAt int `json:"start_at,omitempty"`
	// NoData says that code, uploads and hashes were left out: the trace cannot be replayed.
	NoData bool `json:"no_data,omitempty"`
	// Padding is the number of bytes that the recorder added to each allocation. No buffer's Size counts them.
	Padding int `json:"padding,omitempty"`
	// Oracle is how the failure that a minimized trace keeps is seen: a
	// sanitizer tool's name, "native", "nan", "schedule" or "values".
	Oracle string `json:"oracle,omitempty"`
	// RTol and ATol are the tolerances by which "values" sees it, where the user chose them.
	RTol *float64 `json:"rtol,omitempty"`
	ATol *float64 `json:"atol,omitempty"`
	// Held lists the operations of a minimized trace that must stay as they are, though it fails without them.
	Held []OpID `json:"held,omitzero"`
	// Rearranged says that zeros in a minimized trace have moved its bad value to other indices than the program had it at.
	Rearranged bool `json:"rearranged,omitempty"`
	// Attempts is how many runs that failure may need to show, if it is flaky.
	Attempts int `json:"attempts,omitempty"`
	// Unseen says why the trace lacks Python stacks or operators, though the program has them.
	Unseen []string `json:"unseen,omitempty"`
	// Incomplete says why the trace ends before the program's work did.
	Incomplete string `json:"incomplete,omitempty"`
}

// A GPU is a card and its driver.
type GPU struct {
	Name string `json:"name,omitempty"`
	// Architecture is the compute capability as nvcc spells it: "sm_90".
	Architecture string `json:"architecture,omitempty"`
	// Driver is the newest CUDA version that the driver supports: "13.0".
	Driver string `json:"driver,omitempty"`
}

// A Module is a unit of loaded code.
type Module struct {
	ID ModuleID `json:"id"`
	// Cubin is the machine code that ran. It may be empty where that is the newest in Image for the recorded GPU.
	Cubin Hash `json:"cubin,omitempty"`
	// Image is what the program loaded: a fatbin, PTX or the cubin again.
	Image Hash `json:"image,omitempty"`
}

// A Kernel is a function of one module. Several may share a name.
type Kernel struct {
	ID     KernelID `json:"id"`
	Module ModuleID `json:"module"`
	Name   string   `json:"name"` // mangled
	Params []Param  `json:"params,omitempty"`
}

// A Param is the place of one argument in a launch's Args.
type Param struct {
	Offset int `json:"offset"`
	Size   int `json:"size"`
}

// Memory is where a buffer lives.
type Memory string

// The kinds of memory.
const (
	Device  Memory = "device"  // cuMemAlloc, pitched or not
	Pooled  Memory = "pooled"  // stream-ordered: its Alloc and Free are in a stream
	Virtual Memory = "virtual" // a reserved address range, backed between Map and Unmap
	Pinned  Memory = "pinned"  // host memory that kernels reach directly
	Managed Memory = "managed" // replayed as Device
	Global  Memory = "global"  // a module's variable, which has no Alloc
)

// A Buffer is one allocation, from its Alloc to its Free. Memory that is
// handed out again is a new buffer.
type Buffer struct {
	ID     BufferID `json:"id"`
	Memory Memory   `json:"memory"`
	Size   int64    `json:"size"`
	// Address is where the program had it, and where a replay puts it. Without one it goes anywhere.
	Address uint64 `json:"address,omitempty"`
	// Fill, if set, is the byte that a replay fills it with when it is allocated, even under initcheck.
	Fill *byte `json:"fill,omitempty"`
	// Module and Symbol name a Global.
	Module ModuleID `json:"module,omitempty"`
	Symbol string   `json:"symbol,omitempty"`
}

// A Stream is a queue of operations. Each host thread's per-thread default
// stream, and each branch of a graph, is one too.
type Stream struct {
	ID          StreamID `json:"id"`
	NonBlocking bool     `json:"non_blocking,omitempty"`
	Priority    int      `json:"priority,omitempty"`
}

// A Site is where the host issued an operation, innermost frame first.
type Site struct {
	ID     SiteID   `json:"id"`
	Frames []string `json:"frames"`
	// Python is the interpreter's stack. That of a graph's node is the one at its capture.
	Python []Frame `json:"python,omitempty"`
	// Operator is the one that the innermost Python frame called: "aten::embedding".
	Operator string `json:"operator,omitempty"`
	// Forward is set for work of the backward pass.
	Forward *Forward `json:"forward,omitempty"`
}

// A Frame is a line of Python that is running.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function,omitempty"`
}

// A Forward is the call that some work of the backward pass differentiates.
type Forward struct {
	Operator string  `json:"operator,omitempty"`
	Python   []Frame `json:"python,omitempty"`
}

// An Outcome is how the program ended.
type Outcome struct {
	ExitStatus int    `json:"exit_status"`
	Signal     string `json:"signal,omitempty"`
	// Output is the end of what it printed, on both streams.
	Output string `json:"output,omitempty"`
}
