//go:build gpu

package gputest

import (
	"strings"
	"testing"

	"trace-triage/internal/command/diff"
	"trace-triage/internal/failure/proof"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

func needsEarlyStarts(t *testing.T) {
	t.Helper()
	if arch, _ := architecture(); len(arch) == len("sm_90") && arch < "sm_90" {
		t.Skipf("%s has no programmatic dependent launch", arch)
	}
}

func blamesNothing(t *testing.T, answer diff.Report, want proof.Verdict) {
	t.Helper()
	if len(answer.Confirmed)+answer.SuspectCount > 0 || answer.Proof.Verdict != want {
		t.Errorf("want %s, got %+v with %+v and %+v", want, answer.Proof, answer.Confirmed, answer.Suspects)
	}
}

func TestOrderSeesHiddenWaits(t *testing.T) {
	for _, mode := range []string{"memops", "h2h"} {
		t.Run(mode, func(t *testing.T) {
			blamesNothing(t, diffAnswer(t, 0, "--", program(t, "hidden_waits"), mode), proof.Ordered)
		})
	}
}

func TestOrderNamesALaunchThatStartsEarly(t *testing.T) {
	needsEarlyStarts(t)
	for name, test := range map[string]struct {
		argv       []string
		dependency trace.EarlyEvent
		fix        string
	}{
		"stream":     {[]string{program(t, "pdl_race")}, trace.Programmatic, "cudaGridDependencySynchronize"},
		"graph":      {[]string{program(t, "pdl_race"), "graph"}, trace.Programmatic, "cudaGridDependencySynchronize"},
		"event":      {[]string{program(t, "pdl_forms"), "event", "races"}, trace.Programmatic, "cudaGridDependencySynchronize"},
		"completion": {[]string{program(t, "pdl_forms"), "completion", "races"}, trace.LaunchCompletion, "cudaEventRecord"},
	} {
		t.Run(name, func(t *testing.T) {
			wait := onlyWait(t, diffAnswer(t, 1, append([]string{"--"}, test.argv...)...), "produce", "consume")
			if wait.Dependency != test.dependency || !strings.HasPrefix(wait.Fix[0], test.fix) {
				t.Errorf("got %+v", wait)
			}
		})
	}
}

func TestOrderClearsALaunchThatWaits(t *testing.T) {
	needsEarlyStarts(t)
	for form, want := range map[string]proof.Verdict{
		"stream": proof.Independent, "graph": proof.Independent, "event": proof.Independent, "completion": proof.Ordered,
	} {
		t.Run(form, func(t *testing.T) {
			blamesNothing(t, diffAnswer(t, 0, "--", program(t, "pdl_forms"), form, "waits"), want)
		})
	}
}

func TestOrderMinimizesALaunchThatStartsEarly(t *testing.T) {
	needsEarlyStarts(t)
	out := folder(t)
	traceTriage(t, "minimize", "-o", out, "--", program(t, "pdl_race"), "graph").exits(t, 0).
		prints(t, "consume starts early by programmatic dependent launch", "cudaGridDependencySynchronize")
	build(t, "make", "-C", out)
	if check := execute(t, "make", "-C", out, "check"); check.status == 0 {
		t.Errorf("want a failure from %v", check)
	}
}

func TestOrderFindsAUseAfterAnUnorderedFree(t *testing.T) {
	if answer := diffAnswer(t, 1, "--", program(t, "free_async")); answer.Cause == nil || answer.Cause.Kind != cause.UseAfterFree {
		t.Errorf("got %+v with %+v", answer.Cause, answer.Proof)
	}
	traceTriage(t, "minimize", "--", program(t, "free_async")).exits(t, 0).prints(t, "use after free")
}

func TestOrderMarksGraphsThatKernelsControl(t *testing.T) {
	for _, verb := range []string{"launch", "update"} {
		t.Run(verb, func(t *testing.T) {
			dir, _ := recordProgram(t, nil, program(t, "device_graph"), verb)
			traceTriage(t, "show", dir).exits(t, 0).prints(t, "that kernels can "+verb)
		})
	}
}
