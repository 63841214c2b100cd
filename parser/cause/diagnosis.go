package cause

import (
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
	Caveats       []string   `json:"caveats"`
	NextSteps     []Step     `json:"next_steps"`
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

	Explanation string   `json:"explanation,omitempty"` // what happened, in whole sentences
	Pattern     string   `json:"pattern,omitempty"`     // what the reports of a flood have in common
	Notes       []string `json:"notes,omitempty"`       // what it means, and how it relates to other findings

	Count       int      `json:"count"` // reports in the log
	Samples     []Sample `json:"-"`     // the first [MaxSamples] of them
	Fingerprint string   `json:"fingerprint"`
	Known       bool     `json:"known,omitempty"` // it is in the baseline

	Tool    string   `json:"tool,omitempty"` // who reported it: "memcheck", "cuda-gdb", ...
	Log     string   `json:"log,omitempty"`  // name of the input
	LogLine int      `json:"log_line,omitempty"`
	AlsoIn  []string `json:"also_in,omitempty"` // other inputs that report it
	Ranks   []string `json:"ranks,omitempty"`   // the ranks that reported it
	Runs    []int    `json:"runs,omitempty"`    // counted from 1, where a log holds several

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

// A Step is something to do next.
type Step struct {
	Why     string `json:"why"`               // a short phrase: "shrink it to a small program"
	Command string `json:"command,omitempty"` // to paste into a shell
}
