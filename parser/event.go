package parser

// An Event is one thing that a log says. It is a pointer to one of the types
// that embed [Span].
type Event interface{ Where() Span }

// A Span places an event in its log.
type Span struct {
	Line, EndLine int    // counted from 1
	Rank          string // the process that a launcher's prefix names, if any
}

// Where returns the span.
func (s Span) Where() Span { return s }

// A Tool is the author of an event.
type Tool string

// The tools. A sanitizer's banner does not say which of its sub-tools ran.
const (
	Sanitizer    Tool = "compute-sanitizer"
	CUDAMemcheck Tool = "cuda-memcheck"
	Debugger     Tool = "cuda-gdb"
	Coredump     Tool = "coredump"
)

// A Banner starts the output of a sanitizer.
type Banner struct {
	Span
	Tool Tool
}

// A Summary ends it.
type Summary struct {
	Span
	Racecheck bool
	Errors    int // findings, echoes and start-up failures together
	Warnings  int
}

// A PrintLimit says how many errors a sanitizer counted but did not print.
type PrintLimit struct {
	Span
	Omitted int
}

// A Notice is a remark about the run as a whole.
type Notice struct {
	Span
	Kind NoticeKind
	Text string
}

// A NoticeKind says what a [Notice] means for the run.
type NoticeKind int

// The kinds of notice.
const (
	ProgramFailed NoticeKind = iota + 1 // it crashed or returned an error
	ProgramExited                       // it returned 0 under the debugger
	NotChecked                          // the tool did not attach, or gave up
	ToolWarning                         // the tool went on, but may have missed something
	DriverDetail                        // the driver's own words on an API error
	CoreDump                            // a GPU core file was written or opened; Text is its path
	Program                             // Text is the command line of the program
	ToolCommand                         // Text is the command line of a tool, as a shell echoed it
)

// A Position is a thread of a launch.
type Position struct {
	Thread, Block Dim3
	Known         bool
}

// A Report is a sanitizer's record of anything but an API error.
type Report struct {
	Span
	Class   Class
	Reason  string // the tool's words, where they say more than Class
	Warning bool
	Access  Access
	Space   Space
	Size    uint64
	Position

	Address    Address
	HasAddress bool
	Problem    string     // what is wrong with the address: "out of bounds", "misaligned", ...
	Allocation Allocation // the nearest one, or the one that the record is about

	Stack     []Frame // device frames, innermost first
	Host      []Frame // host and Python frames, innermost first
	Conflicts []RaceAccess
}

// A Class is the shape of a [Report]'s headline.
type Class int

// The classes of report.
const (
	Headless          Class = iota // the headline is cut off
	InvalidAccess                  // memcheck
	HardwareException              // Reason is the headline
	HeapError                      // malloc or free in device code
	UseAfterFree                   // of stream-ordered memory
	UseBeforeAlloc                 // likewise
	ManagedFault                   // of unified memory; Reason starts with "GPU" or "CPU"
	Leak                           // memcheck with --leak-check
	Race                           // racecheck; Stack is the first access
	ClusterAccess                  // racecheck: shared memory of a block that is not running
	Deadlock                       // racecheck
	UninitializedRead              // initcheck
	UninitializedCopy              // initcheck: by the host
	UnusedMemory                   // initcheck; Size is the part never written
	BarrierError                   // synccheck
)

// A RaceAccess is the other side of a race.
type RaceAccess struct {
	Access  Access
	Frame   Frame
	Thread  Dim3 // only in a hazard record
	Hazards int  // only in an analysis record
}

// An APIError is a failed CUDA call that a tool intercepted.
type APIError struct {
	Span
	Tool  Tool
	Error Error
	Call  string
	Host  []Frame
}

// An Assert is one thread's failed device-side assertion.
type Assert struct {
	Span
	Position
	Frame      Frame
	Expression string
	Cut        bool // the start or the end of the line is missing
}

// A RuntimeError is a CUDA error that the program or its framework printed.
// Where it was noticed need not be where it arose.
type RuntimeError struct {
	Span
	Error     Error
	Call      string
	Framework string  // "PyTorch", "JAX", ... where the line tells
	Python    []Frame // the traceback above it, innermost first
}

// An ErrorSite is where the [RuntimeError] just before it was noticed.
type ErrorSite struct {
	Span
	Framework string
	Frame     Frame
}

// A Launch is the shape of a kernel launch. It is zero where unknown.
type Launch struct{ Grid, Block Dim3 }

// A Halt is what cuda-gdb shows of a stopped program.
type Halt struct {
	Position          // the focus, if it is on the device
	Stack     []Frame // the stop frame and any backtrace, innermost first
	Arguments string  // of the stop frame: "x=0x0, n=4"
	Launch    Launch
	Kernel    string // from the table of kernels or a launch event
	Source    string // the source line shown for the stop frame
}

// An Exception is a device exception in cuda-gdb or in the driver's coredump text.
type Exception struct {
	Span
	Halt
	Tool Tool
	Name string // "Warp Illegal Address"; empty if only autostep spoke
	// Trigger is the instruction that raised it, then any that it is inlined
	// into. The stop frame can be later.
	Trigger  []Frame
	Autostep bool // single-stepping made Trigger exact

	// Only with "set cuda memcheck on".
	Space   Space
	Address Address
}

// A Stop is any other stop in cuda-gdb.
type Stop struct {
	Span
	Halt
	Reason StopReason
	Signal string // "SIGINT", for StopSignal
}

// A StopReason says why cuda-gdb showed a position.
type StopReason int

// The reasons.
const (
	StopFocus StopReason = iota + 1 // the focus moved, or a core file was opened
	StopBreakpoint
	StopStep
	StopSignal
)

// A Value is an expression that cuda-gdb printed.
type Value struct {
	Span
	Name string // empty where the command is not in the log
	Text string
}

// A KernelEvent is a launch or termination that cuda-gdb announced.
type KernelEvent struct {
	Span
	Ended  bool
	Kernel string
	Launch Launch
}

// A KernelRow is a row of "info cuda kernels".
type KernelRow struct {
	Span
	Focused bool
	Kernel  string
	Launch  Launch
}

// An Xid is an error in the kernel driver's log.
type Xid struct {
	Span
	Code    int
	Switch  bool // it is an SXid: from an NVSwitch, and numbered apart
	Bus     string
	Process string
	Text    string
	Access  Access  // of an MMU fault
	Address Address // likewise
}
