package inputs

import (
	"bytes"
	"errors"
	"slices"
	"syscall"

	"trace-triage/internal/errortext"
	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/parser/cause"
)

// An observation is what one run of the program showed.
type observation struct {
	outcome   process.Outcome
	log       []byte // standard output, then standard error
	errorText string
	diagnosis *cause.Diagnosis
}

func observe(outcome process.Outcome, stdout, stderr []byte) (*observation, error) {
	o := &observation{outcome: outcome, log: slices.Concat(stdout, stderr), errorText: errortext.Of(stdout, stderr, crashed(outcome))}
	var err error
	o.diagnosis, err = cause.Diagnose(bytes.NewReader(o.log))
	return o, err
}

// crashed also knows the statuses by which a shell passes on SIGILL to SIGSEGV.
func crashed(outcome process.Outcome) bool {
	return outcome.Signal != 0 || 128+int(syscall.SIGILL) <= outcome.Status && outcome.Status <= 128+int(syscall.SIGSEGV)
}

// title says in a line how a run failed.
func (o *observation) title() string {
	if f := o.diagnosis.Cause; f != nil {
		return report.Headline(f)
	}
	return o.exitTitle()
}

func (o *observation) exitTitle() string {
	if o.errorText == "" {
		return o.outcome.String()
	}
	return o.outcome.String() + ": " + o.errorText
}

var errLostDevice = errors.New("the program finds no working GPU, so its runs say nothing about the failure")

// lostDevice reports whether the run failed for want of a GPU.
func (o *observation) lostDevice() bool {
	said := func(text string) bool { return bytes.Contains(o.log, []byte(text)) }
	return slices.ContainsFunc(o.diagnosis.Findings(), func(f *cause.Finding) bool { return f.Kind == cause.Hardware }) ||
		o.outcome.Failed() && slices.ContainsFunc([]string{"no CUDA-capable device", "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE"}, said)
}
