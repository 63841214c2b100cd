package parser

// An Event is one thing that a log says. It is a pointer to one of the types
// that embed [Span].
type Event interface{ Where() Span }

// A Span places an event in its log.
type Span struct {
	Line, EndLine int    // counted from 1
	Rank          string // the process that a launcher's prefix names, if any
	Origin
}

// An Origin is where and when a line was written, as far as its prefix says.
type Origin struct {
	Host string
	PID  int
	Time Time
	// JobRank says that the span's rank counts through a whole job, and not only through a node's processes.
	JobRank bool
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
	Kind     NoticeKind
	Text     string
	Obstacle Obstacle // of a NotChecked or a ToolWarning, where it is known
	Returned bool     // of a ProgramFailed: it ended in good order, with a status other than 0
	Segfault bool     // or it crashed, as no program chooses to
}

// An Obstacle is what kept a tool from doing its job.
type Obstacle int

// The obstacles.
const (
	UnsupportedProgram Obstacle = iota + 1 // such as dynamic parallelism under racecheck; later reports may be false
	UnsupportedMachine                     // the GPU, its driver or its mode
	UnsupportedCheck                       // one check is off, and the others go on
	NoCUDACall                             // the program ended without one
	NoProcess                              // the tool stopped waiting for the first CUDA call
	NoTool                                 // the shell did not find the tool
)

// A NoticeKind says what a [Notice] means for the run.
type NoticeKind int

// The kinds of notice.
const (
	ProgramFailed    NoticeKind = iota + 1 // it crashed or returned an error
	ProgramExited                          // it returned 0 under the debugger
	NotChecked                             // the tool did not attach, or gave up
	ToolWarning                            // the tool went on, but may have missed something
	DriverDetail                           // the driver's own words on an API error
	CoreDump                               // a GPU core file was written or opened; Text is its path
	Program                                // Text is the command line of the program
	ToolCommand                            // Text is the command line of a tool, as a shell echoed it
	StartMissing                           // an XML report ends that has not begun, so its records cannot be counted
	CoreDumpBegun                          // the driver began to write a GPU core file
	UnknownError                           // the program printed a CUDA error in words that are not known; Text is the line
	Recovered                              // the program says that it goes on after the error before
	FailedLaunch                           // a framework got the error after this when it launched the kernel in Text
	NaNGradient                            // PyTorch's anomaly detection stopped the program; Text is the backward function
	ExceptionChained                       // Python raised the next exception while it handled the one before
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
	Site      Frame   // the file and line in the message itself
	AtSite    bool    // the mistake is at Site, which did not only notice it
	SiteAbove bool    // Site is from a line above the message
	Recovered bool    // the message is a warning, or says how the program goes on
}

// A Raised is an exception that is no CUDA error: the last line of a Python traceback, or what C++ prints.
type Raised struct {
	Span
	Text   string
	Python []Frame // innermost first
}

// A KernelMessage is what a kernel printed before it stopped itself with a trap.
type KernelMessage struct {
	Span
	Position
	Framework string
	Reason    TrapReason
	Subject   string // the condition of a FailedCheck, or the type that was Thrown
	Text      string
	Stack     []Frame // innermost first
}

// A TrapReason says why a kernel stopped itself.
type TrapReason int

// The reasons.
const (
	FailedCheck  TrapReason = iota + 1
	Thrown                  // an exception of the kernel's language
	NoDeviceCode            // it was built as a stub for this architecture
	PeerTimeout             // it waited too long for another rank
)

// An ErrorSite is where the [RuntimeError] just before it was noticed.
type ErrorSite struct {
	Span
	Framework string
	Frame     Frame
	Region    bool // Frame is an offloaded region, and not a call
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
	// Unnumbered says that the line has no Xid. Code is the one that stands for the same trouble.
	Unnumbered bool
	Text       string
	Access     Access  // of an MMU fault
	Address    Address // likewise
}
