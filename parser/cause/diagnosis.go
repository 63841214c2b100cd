package cause

import (
	"cmp"
	"slices"

	"trace-triage/parser"
)

// A Verdict is a diagnosis in one word.
type Verdict string

// The verdicts.
const (
	Fault        Verdict = "fault"        // the log holds a first-hand finding
	Clean        Verdict = "clean"        // a tool ran to its end, found nothing, and the program did not fail
	Inconclusive Verdict = "inconclusive" // all else
)

// A Kind classifies a finding.
type Kind string

// The kinds that a log can show.
const (
	InvalidAddress     Kind = "invalid-address"
	Misaligned         Kind = "misaligned"
	UseAfterFree       Kind = "use-after-free"
	BadFree            Kind = "bad-free"
	Leak               Kind = "leak"
	UnusedMemory       Kind = "unused-memory"
	Uninitialized      Kind = "uninitialized"
	Race               Kind = "race"
	Barrier            Kind = "barrier"
	Assert             Kind = "assert"
	Trap               Kind = "trap"
	StackOverflow      Kind = "stack-overflow"
	IllegalInstruction Kind = "illegal-instruction"
	APIError           Kind = "api-error"
	Hardware           Kind = "hardware"
	Other              Kind = "other"
)

// The kinds that only running the program can show.
const (
	NaN            Kind = "nan"
	Hang           Kind = "hang"
	Schedule       Kind = "schedule"
	ProgramFailure Kind = "program-failure"
	WrongValue     Kind = "wrong-value"
)

// A Diagnosis is the answer for a set of logs. It is plain data: callers may
// amend it, or embed it in a larger JSON answer.
type Diagnosis struct {
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	// Summary says in a line why there is no cause. It is empty for a fault.
	Summary string `json:"summary,omitempty"`
	// Account tells what the log does show where it shows no fault.
	Account       []string   `json:"account,omitempty"`
	Cause         *Finding   `json:"cause,omitempty"`
	OtherFindings []*Finding `json:"other_findings"`
	Unlisted      int        `json:"unlisted_reports,omitempty"` // reports at sites beyond [MaxFindings]
	FailedRanks   []string   `json:"failed_ranks,omitempty"`     // those with a finding or an echo, where prefixes name ranks
	FollowOn      []Message  `json:"follow_on"`                  // errors that only repeat a fault
	Noise         []Message  `json:"noise"`                      // errors that are known to be harmless
	Job           *Job       `json:"job,omitempty"`              // where the logs are of a distributed job that failed
	// Fixed are the findings of a baseline that the logs do not have.
	Fixed []*Finding `json:"fixed,omitempty"`
	// Tests are those that failed or have a finding, in the order of the logs.
	Tests []Test `json:"tests,omitempty"`
	// Unexplained is every sign of failure in the logs that no finding accounts for. Any rules out a pass, also under a baseline.
	Unexplained []Failure `json:"unexplained,omitempty"`
	Caveats     []string  `json:"caveats"`
	NextSteps   []Step    `json:"next_steps"`
}

// NewDiagnosis returns a diagnosis without findings.
func NewDiagnosis(verdict Verdict, summary string) *Diagnosis {
	return &Diagnosis{
		Version: 1, Verdict: verdict, Summary: summary,
		OtherFindings: []*Finding{}, FollowOn: []Message{}, Noise: []Message{}, Caveats: []string{}, NextSteps: []Step{},
	}
}

// Findings lists the first-hand findings in cause order, the cause first.
func (d *Diagnosis) Findings() []*Finding {
	if d.Cause == nil {
		return nil
	}
	return append([]*Finding{d.Cause}, d.OtherFindings...)
}

// SetCause makes f the cause and the verdict a fault. A former cause becomes
// the first of the other findings. A missing fingerprint is filled in.
func (d *Diagnosis) SetCause(f *Finding) {
	if f.Fingerprint == "" {
		f.Fingerprint = f.identity().fingerprint()
	}
	f.Key = cmp.Or(f.Key, f.key())
	d.OtherFindings = append([]*Finding{}, slices.DeleteFunc(d.Findings(), func(other *Finding) bool { return other == f })...)
	d.Cause, d.Verdict, d.Summary = f, Fault, ""
}

// A Finding is all the reports of one fault at one site. What the log does not
// say is left zero. Thread, Block and Address are those of the first report.
type Finding struct {
	Kind  Kind   `json:"kind"`
	Title string `json:"title"` // one line without the location: "out-of-bounds write in kernel scale"
	// OnDevice says that GPU code was at fault, as opposed to an API call, a host copy, a leak or the hardware.
	OnDevice bool `json:"on_device"`

	Kernel     string `json:"kernel,omitempty"`    // bare name of the outermost device function
	Signature  string `json:"signature,omitempty"` // that function as logged
	Functor    string `json:"functor,omitempty"`   // what a generic launcher was running
	Function   string `json:"function,omitempty"`  // bare name of the function at File and Line, or else the innermost
	File       string `json:"file,omitempty"`      // innermost frame outside the toolkit's headers
	Line       int    `json:"line,omitempty"`
	Source     string `json:"source,omitempty"`      // the text of that line
	SourcePath string `json:"source_path,omitempty"` // where that file was found on this machine

	Access     parser.Access      `json:"access,omitempty"`
	Space      parser.Space       `json:"space,omitempty"`
	Size       uint64             `json:"size,omitempty"` // bytes accessed or leaked
	Address    *parser.Address    `json:"address,omitempty"`
	Allocation *parser.Allocation `json:"allocation,omitempty"` // the nearest, which need not be the intended one
	Thread     *parser.Dim3       `json:"thread,omitempty"`
	Block      *parser.Dim3       `json:"block,omitempty"`
	GridDim    *parser.Dim3       `json:"grid_dim,omitempty"`
	BlockDim   *parser.Dim3       `json:"block_dim,omitempty"`

	Assertion string         `json:"assertion,omitempty"` // the expression that was false
	Error     string         `json:"error,omitempty"`     // an API error's name, or the tool's words for the fault
	Call      string         `json:"call,omitempty"`      // the API function that failed
	Conflicts []Conflict     `json:"conflicts,omitempty"` // the other sides of a race
	Stack     []parser.Frame `json:"stack,omitempty"`     // device frames, innermost first
	Caller    *parser.Frame  `json:"caller,omitempty"`    // the user's first host or Python frame
	// Operator is the framework's operator that Caller ran, and Callee the library function that it did so through. Only a trace tells those.
	Operator string        `json:"operator,omitempty"`
	Callee   *parser.Frame `json:"callee,omitempty"`
	// NoticedAt is where the program got the error or printed it, which need not be where it arose.
	NoticedAt *parser.Frame `json:"noticed_at,omitempty"`

	Places []Place `json:"places,omitempty"` // the hosts and GPUs that it occurred on, where the logs tell
	Action Action  `json:"action,omitempty"` // what NVIDIA advises for the GPU

	Explanation string   `json:"explanation,omitempty"` // what happened, in whole sentences
	Pattern     string   `json:"pattern,omitempty"`     // what the reports of a flood have in common
	Notes       []string `json:"notes,omitempty"`       // what it means, and how it relates to other findings

	Count       int      `json:"count"` // reports in the log
	Samples     []Sample `json:"-"`     // the first [MaxSamples] of them
	Fingerprint string   `json:"fingerprint"`
	// Key is like Fingerprint, without what an edit elsewhere changes: the line, and the names of generated code.
	Key string `json:"key,omitempty"`
	// Users tell apart the uses of a framework's kernel or check: the tests, or else the user's functions, that met the fault.
	Users []string `json:"users,omitempty"`
	Known bool     `json:"known,omitempty"` // it is in the baseline

	Tool    string   `json:"tool,omitempty"` // who reported it: "memcheck", "cuda-gdb", ...
	Log     string   `json:"log,omitempty"`  // name of the input
	LogLine int      `json:"log_line,omitempty"`
	AlsoIn  []string `json:"also_in,omitempty"` // other inputs that report it
	Ranks   []string `json:"ranks,omitempty"`   // the ranks that reported it
	Runs    []int    `json:"runs,omitempty"`    // counted from 1, where a log holds several

	Tests   []string `json:"tests,omitempty"`   // the names of the tests that it occurred in
	Victims int      `json:"victims,omitempty"` // later tests that only died of it

	launcher bool // the kernel is a generic launcher
}

// MaxSamples bounds [Finding.Samples].
const MaxSamples = 256

// A Sample is where one report of a finding happened.
type Sample struct {
	Thread, Block parser.Dim3
	Address       parser.Address // zero where the report has none
}

// A Conflict is an access that races with a finding's own.
type Conflict struct {
	Access parser.Access `json:"access"`
	File   string        `json:"file,omitempty"`
	Line   int           `json:"line,omitempty"`
}

// A Message is an error that is not a finding, with all its repeats.
type Message struct {
	Error   string        `json:"error"`
	Call    string        `json:"call,omitempty"`
	From    string        `json:"from,omitempty"` // who printed it: "PyTorch", "cuda-gdb", ...
	Caller  *parser.Frame `json:"caller,omitempty"`
	Reason  string        `json:"reason,omitempty"` // why it may be ignored
	Count   int           `json:"count"`
	Log     string        `json:"log,omitempty"`
	LogLine int           `json:"log_line,omitempty"`
}

// A Place is a process or a GPU of a cluster. What the logs do not say is left out.
type Place struct {
	Rank string `json:"rank,omitempty"`
	Host string `json:"host,omitempty"`
	GPU  *int   `json:"gpu,omitempty"` // as nvidia-smi counts them
	Bus  string `json:"pci,omitempty"` // the GPU's PCI address
	// Action is what this GPU needs, where the driver's log tells. A finding's own is the gravest.
	Action Action `json:"action,omitempty"`
}

// An Action is what a GPU needs before it can be used again.
type Action string

// The actions, from the least.
const (
	Restart Action = "restart" // the job; the GPU is fine
	Reset   Action = "reset"   // the GPU, once no process uses it
	Drain   Action = "drain"   // the node, which needs a reboot or a repair
)

// A Job says how a distributed job fell.
type Job struct {
	Size       int     `json:"size,omitempty"`       // its ranks, where NCCL has told
	First      *Place  `json:"first,omitempty"`      // the process that failed first, for a reason of its own
	Absent     []Place `json:"absent,omitempty"`     // the ranks that others waited for
	Waiting    int     `json:"waiting,omitempty"`    // the ranks that only timed out, or lost a peer
	Collective string  `json:"collective,omitempty"` // that most of them waited in
}

// MaxTests bounds [Diagnosis.Tests].
const MaxTests = 10_000

// A Test is a test of ctest, GoogleTest or pytest.
type Test struct {
	Name     string            `json:"name"`
	Runner   parser.Runner     `json:"runner"`
	Parent   string            `json:"parent,omitempty"`   // the test of ctest that it is a part of
	Result   parser.TestResult `json:"result,omitempty"`   // empty where the log does not say
	Findings []string          `json:"findings,omitempty"` // their fingerprints
	DiedOf   string            `json:"died_of,omitempty"`  // the earlier test that had broken the GPU's context
	Victims  int               `json:"victims,omitempty"`  // the later tests that died of this one
	Rerun    string            `json:"rerun"`              // a command to paste into a shell
	Log      string            `json:"log,omitempty"`
	LogLine  int               `json:"log_line,omitempty"`
}

// A Failure is a sign that something failed or went unchecked.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Text    string      `json:"text"` // a phrase, often in the log's own words
	Count   int         `json:"count"`
	Test    string      `json:"test,omitempty"`
	Rank    string      `json:"rank,omitempty"`
	Log     string      `json:"log,omitempty"`
	LogLine int         `json:"log_line,omitempty"`
}

// A FailureKind classifies a [Failure].
type FailureKind string

// The kinds of failure.
const (
	FailedTest     FailureKind = "failed-test"
	FailedProgram  FailureKind = "failed-program" // it crashed, or says that it failed
	LaterException FailureKind = "exception"      // one of Python's that follows a finding, and is not shown to come of it
	HostCrash      FailureKind = "host-crash"     // a segmentation fault, which no finding explains
	ExitStatus     FailureKind = "exit-status"    // it ended in good order, but not with 0
	FailedKernel   FailureKind = "failed-kernel"  // only its echoes are in the log
	StrayError     FailureKind = "error"          // one that follows from something that the log does not show
	Unchecked      FailureKind = "unchecked"      // a tool is missing, or gave up
	UnshownErrors  FailureKind = "unshown-errors" // a summary counts them
	EmptyLog       FailureKind = "empty-log"
	CutLog         FailureKind = "cut-log"      // it ends before a tool's summary
	FailedJob      FailureKind = "failed-job"   // its ranks timed out, or its scheduler ended it
	BrokenLog      FailureKind = "broken-log"   // reading it failed, as for a compressed file that is cut
	HeadlessLog    FailureKind = "headless-log" // it is an XML report without its start
)

// A Step is something to do next.
type Step struct {
	Why     string `json:"why"`               // a short phrase: "shrink it to a small program"
	Command string `json:"command,omitempty"` // to paste into a shell
}
