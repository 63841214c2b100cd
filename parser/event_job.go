package parser

import "time"

// The events of a distributed job.

// A Member says that the process of its span joined an NCCL communicator.
type Member struct {
	Span
	Number, Size int    // its rank in the communicator, and how many ranks that has
	GPU          int    // as nvidia-smi counts them
	Bus          string // its PCI address as one hexadecimal number: "6b000"
}

// A Wait says that a rank gave up waiting for the others.
type Wait struct {
	Span
	From      string // who noticed: "PyTorch", "SGLang"
	Operation string // "ALLREDUCE", where the line names one
	Sequence  int    // which of its process group's collectives that is, counted from 1
	Elements  int    // of its input
	Limit     time.Duration
	Subgroup  bool     // the collective is known to be among only some of the job's ranks
	Awaited   []string // the ranks that did not come, where the line says
	Idle      bool     // it was itself in no collective, and only heard of another rank's time-out
}

// A CommError is trouble in the communication between ranks.
type CommError struct {
	Span
	From    string // "NCCL", "Gloo", ...
	Trouble Trouble
	Text    string
}

// A Trouble says what a [CommError] tells about its cause.
type Trouble int

// The kinds of trouble.
const (
	Warned       Trouble = iota + 1 // a warning of no known kind, such as healthy jobs print too
	CallFailed                      // an NCCL call returned an error; a warning before it may say why
	PeerGone                        // the other end closed the connection, as it does when it dies
	Unreachable                     // no connection could be made
	LinkFailed                      // a transfer over InfiniBand or RoCE failed
	AdapterEvent                    // the network adapter reported that it, or its port, is down
	SharedGPU                       // two ranks use one GPU
	SharedMemory                    // NCCL cannot get room in /dev/shm
	PinnedMemory                    // nor register memory with the network adapter
	NoInterface                     // it finds no network interface to use
)

// An Exit is a launcher's or scheduler's word that a process, a node or the
// whole job has ended badly. The span's rank, host and pid are those of what ended.
type Exit struct {
	Span
	From      string // "torchrun", "Slurm", ...
	Reason    ExitReason
	Status    int    // for Exited
	Signal    string // for Signalled and Interrupted: "SIGKILL"
	LocalRank string // torchrun's number for it on its node, where the line lacks its rank
	Tasks     string // Slurm's, which need not be ranks: "3" or "0-2,5"
	// RootCause says that the launcher saw this failure first. It sees only its own node.
	RootCause bool
	// Bystander says that the process may belong to another job.
	Bystander bool
}

// An ExitReason says how something ended.
type ExitReason int

// The reasons. From TimeLimit on, they are about the whole job.
const (
	Died ExitReason = iota + 1 // the line does not say how
	Exited
	Signalled
	OutOfMemory // the host's
	NodeFailed
	TimeLimit
	Preempted
	Cancelled
	Interrupted // the launcher itself got a signal
)

// A Watched is what "trace-triage watch" says of a process. The span's time is that of the fault, or of the last GPU work.
type Watched struct {
	Span
	State WatchState

	// Only with WatchFaulted.
	Kind   string // a Kind of package cause
	Kernel Frame  // its name, and the line of the fault
	Launch Frame  // the line that launched it

	Collectives int    // how many the process has entered
	Operation   string // the last of them: "all-gather"
}

// A WatchState says how a watched process stands.
type WatchState int

// The states.
const (
	WatchRunning WatchState = iota + 1 // the report was asked for, and is no failure
	WatchStalled                       // it makes no progress
	WatchEnded                         // the job failed, and it went with the job
	WatchKilled                        // by a signal
	WatchFaulted                       // one of its kernels failed
)
