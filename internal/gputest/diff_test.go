//go:build gpu

package gputest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"trace-triage/internal/command/diff"
	"trace-triage/internal/failure/proof"
)

func diffAnswer(t *testing.T, status int, args ...string) diff.Report {
	t.Helper()
	r := traceTriage(t, append([]string{"diff", "--json"}, args...)...).exits(t, status)
	answer := decode[diff.Report](t, r)
	t.Log(answer.Summary)
	return answer
}

// onlyWait ends the test unless exactly one wait, between these kernels, is confirmed.
func onlyWait(t *testing.T, answer diff.Report, first, second string) diff.Race {
	t.Helper()
	if len(answer.Confirmed) != 1 || answer.Confirmed[0].First.Kernel != first || answer.Confirmed[0].Second.Kernel != second {
		t.Fatalf("want %s before %s, got %+v with %+v", first, second, answer.Confirmed, answer.Proof)
	}
	return answer.Confirmed[0]
}

func TestDiffConfirmsTheMissingWait(t *testing.T) {
	for _, instrument := range []string{"sync", "blocking"} {
		answer := diffAnswer(t, 1, "--instrument", instrument, "--", program(t, "stream_race"))
		wait := onlyWait(t, answer, "produce", "consume")
		if wait.First.Occurrence != 19 || wait.Second.Occurrence != 19 || wait.Buffer.Size != 4096 {
			t.Errorf("want round 19 and slot's buffer, got %+v on %v", wait, wait.Buffer)
		}
		if !strings.Contains(answer.Summary, "vanishes") || answer.ReadBack == nil || answer.A.Overlap.Shared <= answer.B.Overlap.Shared {
			t.Errorf("want a wrong sum and an overlap that vanish, got %q, %+v and %+v", answer.Summary, answer.A, answer.B)
		}
	}
}

func TestDiffConfirmsNothingOnceTheWaitIsThere(t *testing.T) {
	text, err := os.ReadFile(source(t, "stream_race.cu"))
	if err != nil {
		t.Fatal(err)
	}
	fixed := filepath.Join(folder(t), "fixed")
	if err := os.WriteFile(fixed+".cu", []byte(strings.Replace(string(text), "if (round != 19) ", "", 1)), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := compile(fixed+".cu", fixed); err != nil {
		t.Fatal(err)
	}
	if answer := diffAnswer(t, 0, "--", fixed); len(answer.Confirmed)+answer.SuspectCount > 0 {
		t.Errorf("got %+v and %+v", answer.Confirmed, answer.Suspects)
	}
}

func TestDiffOnOtherHazards(t *testing.T) {
	hazard := func(t *testing.T, status int) diff.Report {
		return diffAnswer(t, status, "--", program(t, "stream_hazards"), filepath.Base(t.Name()))
	}
	t.Run("latent", func(t *testing.T) { onlyWait(t, hazard(t, 1), "fill", "slow_add_up") })
	t.Run("overlap", func(t *testing.T) { onlyWait(t, hazard(t, 1), "slow_increment", "slow_increment") })
	t.Run("reuse", func(t *testing.T) {
		if wait := onlyWait(t, hazard(t, 1), "slow_add_up", "fill"); wait.Free == nil {
			t.Errorf("the free is not named: %+v", wait)
		}
	})
	t.Run("every-round", func(t *testing.T) {
		if answer := hazard(t, 1); len(answer.Confirmed) != 5 {
			t.Errorf("want 5 waits, got %+v", answer.Confirmed)
		}
	})
	t.Run("halves", func(t *testing.T) {
		if answer := hazard(t, 0); answer.SuspectCount == 0 || answer.Proof.Verdict != proof.Independent {
			t.Errorf("want suspects that are cleared, got %d and %+v", answer.SuspectCount, answer.Proof)
		}
	})
	t.Run("floats", func(t *testing.T) {
		if answer := hazard(t, 1); len(answer.Confirmed) > 0 || answer.Proof.Varies == "" {
			t.Errorf("want a result that varies anyway, got %+v and %+v", answer.Confirmed, answer.Proof)
		}
	})
}

func TestDiffFindsReuseInPyTorchsAllocator(t *testing.T) {
	answer := diffAnswer(t, 1, append(append([]string{"--"}, python(t, "torch_streams.py", "torch")...), "reuse")...)
	if wait := onlyWait(t, answer, "vectorized_elementwise_kernel", "vectorized_elementwise_kernel"); wait.Evidence != "same-address" {
		t.Errorf("got %+v", wait)
	}
}

func blamed(t *testing.T, answer diff.Report) string {
	t.Helper()
	if answer.Interval == nil || answer.Interval.Faulted == nil || answer.Interval.ReportedBy == nil {
		t.Fatalf("no whole interval: %+v", answer.Interval)
	}
	return answer.Interval.Faulted.Kernel
}

func TestDiffBlamesTheLaunchAndNotTheCallThatReports(t *testing.T) {
	for _, instrument := range []string{"sync", "blocking"} {
		if kernel := blamed(t, diffAnswer(t, 1, "--instrument", instrument, "--", program(t, "conv_last_row"))); kernel != "blur" {
			t.Errorf("%s blames %s", instrument, kernel)
		}
	}
}

func TestDiffBlamesPyTorchsGather(t *testing.T) {
	kernel := blamed(t, diffAnswer(t, 1, append([]string{"--"}, python(t, "torch_embedding.py", "torch")...)...))
	if !strings.Contains(kernel, "gather") && !strings.Contains(kernel, "indexSelect") {
		t.Errorf("it blames %s", kernel)
	}
}

func TestDiffNamesTheLaunchThatMemcheckChanges(t *testing.T) {
	tool := diffAnswer(t, 1, "--instrument", "memcheck", "--", program(t, "missing_barrier")).Tool
	if tool.Changed == nil || tool.Changed.After == nil || tool.Changed.After.Kernel != "chase" || tool.Finding != "" || tool.Varies != nil {
		t.Errorf("got %+v, changed %+v", tool, tool.Changed)
	}
}

func TestDiffDoesNotBlameMemcheckForAtomics(t *testing.T) {
	tool := diffAnswer(t, 1, "--instrument", "memcheck", "--", program(t, "stream_hazards"), "floats").Tool
	if tool.Changed != nil || tool.Varies == nil || tool.Varies.After == nil || tool.Varies.After.Kernel != "add_floats" {
		t.Errorf("got %+v, varies %+v", tool, tool.Varies)
	}
}

func expectTwoRunsTheSame(t *testing.T, argv ...string) {
	t.Helper()
	traces := []string{filepath.Join(folder(t), "a"), filepath.Join(folder(t), "b")}
	for _, dir := range traces {
		traceTriage(t, append([]string{"record", "-o", dir, "--"}, argv...)...).exits(t, 0)
	}
	traceTriage(t, "diff", traces[0], traces[1]).exits(t, 0)
}

func TestDiffOfTwoRunsWithThreads(t *testing.T) {
	expectTwoRunsTheSame(t, program(t, "stream_hazards"), "threads")
}

func TestDiffOfTwoRunsOfPyTorch(t *testing.T) {
	expectTwoRunsTheSame(t, python(t, "torch_streams.py", "torch")...)
}

func TestDiffBlamesALaunchInsideAGraph(t *testing.T) {
	answer := diffAnswer(t, 1, "--", program(t, "graph_overrun"), "far")
	if kernel := blamed(t, answer); kernel != "shift_left" || !answer.Interval.ByReplay {
		t.Errorf("it blames %s: %+v", kernel, answer.Interval)
	}
}
