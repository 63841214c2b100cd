package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/internal/sanitizer"
	"trace-triage/parser/cause"
)

// A Run is one execution of the program.
type Run struct {
	Tool    Tool              `json:"tool"`
	Variant string            `json:"variant,omitempty"` // "poisoned" or "no pool"
	Params  map[string]string `json:"params,omitempty"`
	Command string            `json:"command"` // exactly, for a shell
	Ended   string            `json:"ended"`   // "exit 1", "timed out", "stopped", ...
	Status  *int              `json:"exit_status,omitempty"`
	Seconds float64           `json:"seconds"`
	Failed  bool              `json:"failed"`
	Result  string            `json:"result"`
	// Differences from the first native run, in words.
	Differences []string `json:"differences,omitempty"`
	Log         string   `json:"log,omitempty"`
	Cores       []string `json:"cores,omitempty"`

	ending    ending
	outcome   process.Outcome
	printed   printed
	diagnosis *cause.Diagnosis
	watched   bool   // a tool checked the program from start to end
	complaint string // why the tool could not
	// discounted says that what went wrong may be due to turning the pools off.
	discounted bool
}

const (
	poisoned = "poisoned"
	noPool   = "no pool"
)

// finding returns the run's cause, if it has one that may be blamed.
func (r *Run) finding() *cause.Finding {
	if r.discounted {
		return nil
	}
	return r.diagnosis.Cause
}

// title names the run in a table or a sentence.
func (r *Run) title() string {
	if r.Variant == "" {
		return string(r.Tool)
	}
	return fmt.Sprintf("%s (%s)", r.Tool, r.Variant)
}

// execute runs command once under tool, with env added.
func (s *session) execute(ctx context.Context, command []string, tool Tool, variant string, env []string) (*Run, error) {
	run := &Run{Tool: tool, Variant: variant}
	name := strings.ReplaceAll(strings.TrimSpace(fmt.Sprintf("%02d %s %s", len(s.runs)+1, tool, variant)), " ", "-")
	dumps, dumpEnv, err := s.prepareDumps(tool, name)
	if err != nil {
		return nil, err
	}
	spec, err := s.spec(command, tool, slices.Concat(env, dumpEnv))
	if err != nil {
		return nil, err
	}
	run.Command = spec.String()

	gate, analysis := sanitizer.NewFloodGate(), cause.Options{Command: command}
	if tool.isSanitizer() {
		analysis.OnReport = gate.Count
	}
	analyzer := cause.NewAnalyzer(analysis)
	log := &transcript{tool: tool, analysis: analyzer, match: s.Match, ranked: isLauncher(command), files: map[string]*logFile{}}
	if s.Evidence != "" {
		log.path = filepath.Join(s.Evidence, name)
		run.Log = log.path + ".log"
		log.analysis = analyzer.Input(run.Log)
	}
	stdout, stderr := &stream{transcript: log, isStdout: true}, &stream{transcript: log}
	if len(s.runs) == 0 && tool.isNative() && len(s.Sweep) == 0 {
		stdout.echo, stderr.echo = s.Stdout, s.Stderr
	}
	spec.Stdin, spec.Stdout, spec.Stderr = s.input.Reader(), stdout, stderr

	program, err := process.Start(spec)
	if err != nil {
		return nil, err
	}
	var unanswered error
	if run.ending = s.watch(ctx, program, gate, dumps); run.ending == timedOut && tool.isNative() {
		unanswered = s.requestDumps(ctx, dumps, program)
	}
	run.outcome = program.Stop()
	if err := log.close(stdout, stderr); err != nil {
		return nil, fmt.Errorf("keep the log: %w", err)
	}
	if run.ending == cutShort {
		analyzer.CutOnPurpose()
	}
	run.printed, run.diagnosis = log.printed, analyzer.Diagnosis()
	if tool.isSanitizer() {
		quoteSources(run.diagnosis)
	}
	run.complaint = log.complaint
	if tool == Coredump { // It prints no summary, and a launcher's ranks may be out of sight.
		log.toolEnded = s.usedDriver || log.ranked || run.outcome.Failed()
	}
	run.watched = run.ending == byItself && log.toolEnded && log.complaint == ""
	s.notePools(strings.Join(run.printed.head, "\n"))
	if dumps != "" { // A server is ended by Ctrl-C, so its dump is read even then.
		err = errors.Join(s.readDumps(context.WithoutCancel(ctx), run, command, dumps, unanswered), dumps.Tidy())
	}
	run.judge()
	s.runs, s.interrupted = append(s.runs, run), ctx.Err() != nil
	return run, err
}

func (s *session) spec(command []string, tool Tool, env []string) (process.Spec, error) {
	wrapper, err := s.wrapper(tool)
	if err != nil {
		return process.Spec{}, err
	}
	if !isLauncher(command) {
		return process.Spec{Argv: slices.Concat(wrapper, command), Env: env}, nil
	}
	argv, err := wrapRanks(command, env, wrapper)
	return process.Spec{Argv: argv}, err
}

// quoteSources reads the source lines at the whole paths, and then shortens
// those as the sanitizer does by default, so that its logs give the same answer.
func quoteSources(diagnosis *cause.Diagnosis) {
	report.AddSource(diagnosis, nil)
	for _, finding := range diagnosis.Findings() {
		if finding.File != "" {
			finding.File = filepath.Base(finding.File)
		}
	}
}

// judge fills in how the run ended and what it showed.
func (r *Run) judge() {
	r.Seconds = r.outcome.Elapsed.Seconds()
	r.Ended = map[ending]string{byItself: r.outcome.String(), cutShort: "stopped", timedOut: "timed out", interrupted: "interrupted"}[r.ending]
	if r.ending == byItself {
		r.Status = &r.outcome.Status
	}
	r.Failed = true
	switch found := r.diagnosis.Cause; {
	case found != nil:
		r.Result = describe(found)
	case r.printed.hasMatch:
		r.Result = "failed: the output matches"
	case r.ending != byItself:
		r.Failed, r.Result = false, "unfinished"
	case len(r.diagnosis.FollowOn) > 0:
		r.Result = "failed: " + r.diagnosis.FollowOn[0].Error
	case r.Tool != Native && !r.watched:
		r.Failed, r.Result = false, "the tool did not check it"
	case r.outcome.Failed() && r.Tool == Native:
		r.Result = "failed"
	case r.outcome.Failed():
		r.Result = "failed, with no finding"
	case r.Tool == Native:
		r.Failed, r.Result = false, "passed"
	default:
		r.Failed, r.Result = false, "no finding"
	}
}

// completed reports whether the run went to its end as intended, whatever it showed.
func (r *Run) completed() bool {
	return !r.discounted && r.ending == byItself && (r.Tool == Native || r.watched)
}

// describe is a finding's headline, short enough for a table.
func describe(finding *cause.Finding) string {
	brief := *finding
	if brief.File != "" {
		brief.File, brief.SourcePath = filepath.Base(brief.File), ""
	}
	return report.Headline(&brief)
}

// compare notes how a tool's run differs from the native one.
func (r *Run) compare(native *Run) {
	if !r.completed() || !native.completed() {
		return
	}
	// A tool reports a signal as a status of its own choosing.
	bothCrashed := native.outcome.Signal != 0 && r.outcome.Failed()
	if r.outcome.Status != native.outcome.Status && !bothCrashed {
		r.Differences = append(r.Differences, fmt.Sprintf("the program ends with %v instead of %v", r.outcome, native.outcome))
	}
	// A debugger's text cannot be told from the program's.
	if r.Tool == GDB || r.printed.digest == native.printed.digest {
		return
	}
	difference := "the output differs"
	added, hasAdded := r.printed.firstLineNotIn(&native.printed)
	lost, hasLost := native.printed.firstLineNotIn(&r.printed)
	switch {
	case hasAdded && hasLost:
		difference += fmt.Sprintf(" (%q instead of %q)", added, lost)
	case hasAdded:
		difference += fmt.Sprintf(" (it adds %q)", added)
	case hasLost:
		difference += fmt.Sprintf(" (it lacks %q)", lost)
	}
	r.Differences = append(r.Differences, difference)
}
