package inputs

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"trace-triage/internal/errortext"
	"trace-triage/minimize"
	"trace-triage/parser/cause"
)

// An Oracle is a way to recognise the failure.
type Oracle string

// The oracles, in order of preference.
const (
	ByMatch     Oracle = "match"       // the output matches --match
	ByDiagnosis Oracle = "diagnosis"   // the same CUDA fault, and no new one
	ByExit      Oracle = "exit-status" // the same status, and an error text of the same shape
)

// A failure is what every smaller input must still show.
type failure struct {
	Oracle Oracle `json:"oracle"`
	// Faults identifies the original's findings, its cause first.
	Faults []string `json:"faults,omitempty"`
	Status int      `json:"status,omitempty"`
	Shape  string   `json:"shape,omitempty"`
}

// A judge compares runs with the first failure that it saw.
type judge struct {
	match       *regexp.Regexp
	reducedFile string   // line numbers in this file move, so they identify nothing
	kept        *failure // nil until a run has failed
}

func (j *judge) verdict(o *observation) (minimize.Verdict, error) {
	if j.match != nil && j.matched(o) != nil {
		j.kept = &failure{Oracle: ByMatch}
		return minimize.Fails, nil
	}
	if o.lostDevice() {
		return minimize.Unresolved, fmt.Errorf("%w: %s", errLostDevice, o.title())
	}
	seen := j.identify(o)
	if j.kept == nil && j.match == nil {
		j.kept = seen
	}
	switch {
	case j.same(o, seen):
		return minimize.Fails, nil
	case o.outcome.TimedOut:
		return minimize.Unresolved, nil
	case seen != nil:
		return minimize.FailsOtherwise, nil
	default:
		return minimize.Passes, nil
	}
}

// matched returns what --match finds in a run's output, or nil. A carriage return ends a line too.
func (j *judge) matched(o *observation) []byte {
	if found := j.match.Find(o.log); found != nil || !bytes.ContainsRune(o.log, '\r') {
		return found
	}
	return j.match.Find([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(o.log))))
}

// identify returns how a run failed, or nil if it did not.
func (j *judge) identify(o *observation) *failure {
	if findings := o.diagnosis.Findings(); len(findings) > 0 {
		seen := &failure{Oracle: ByDiagnosis}
		for _, f := range findings {
			seen.Faults = append(seen.Faults, j.fault(f))
		}
		return seen
	}
	if o.outcome.Status == 0 || o.outcome.TimedOut {
		return nil
	}
	return &failure{Oracle: ByExit, Status: o.outcome.Status, Shape: shape(o.errorText, j.reducedFile)}
}

func (j *judge) fault(f *cause.Finding) string {
	if j.reducedFile != "" && path.Base(f.File) == j.reducedFile {
		return fmt.Sprintf("%s %s %s %s %s", f.Kind, f.Kernel, f.Function, f.Access, f.Assertion)
	}
	return f.Fingerprint
}

func (j *judge) same(o *observation, seen *failure) bool {
	if seen == nil || j.kept == nil || seen.Oracle != j.kept.Oracle {
		return false
	}
	if seen.Oracle == ByExit {
		return seen.Status == j.kept.Status && seen.Shape == j.kept.Shape
	}
	for i, f := range o.diagnosis.Findings() {
		// A lesser finding, such as a leak, may come and go with the path that the program takes.
		if (i == 0 || f.OnDevice) && !slices.Contains(j.kept.Faults, seen.Faults[i]) {
			return false
		}
	}
	return slices.Contains(seen.Faults, j.kept.Faults[0])
}

// cause describes the kept failure as a failing run showed it.
func (j *judge) cause(o *observation) *cause.Finding {
	if j.kept.Oracle == ByDiagnosis {
		findings := o.diagnosis.Findings()
		return findings[slices.IndexFunc(findings, func(f *cause.Finding) bool { return j.fault(f) == j.kept.Faults[0] })]
	}
	f := &cause.Finding{Kind: cause.ProgramFailure, Title: o.exitTitle(), Error: o.errorText, Count: 1}
	if j.kept.Oracle == ByMatch {
		if o.diagnosis.Cause != nil {
			return o.diagnosis.Cause
		}
		matched := j.matched(o)
		f.Error = string(matched[:min(len(matched), errortext.MaxLine)])
		f.Title = fmt.Sprintf("the output holds %q", f.Error)
	}
	cause.NewDiagnosis(cause.Fault, "").SetCause(f) // for its fingerprint
	return f
}
