package cause_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"trace-triage/parser"
	"trace-triage/parser/cause"
)

const (
	banner   = "========= COMPUTE-SANITIZER\n"
	noErrors = "========= ERROR SUMMARY: 0 errors\n"
	leak     = "========= Leaked 400 bytes at 0x7f8ce6800400\n=========\n========= ERROR SUMMARY: 1 error\n"
	asserted = "k.cu:9: void f(): block: [0,0,0], thread: [1,0,0] Assertion `ok` failed.\n"
)

// inCTest frames each output as ctest -V does. Each result goes with the output before it.
func inCTest(outputsAndResults ...string) string {
	log := "Test project /build\n"
	for i := 1; i <= len(outputsAndResults)/2; i++ {
		log += fmt.Sprintf("    Start %d: t%d\n", i, i) + prefixed(fmt.Sprintf("%d: ", i))(outputsAndResults[2*i-2]) +
			fmt.Sprintf("%d/9 Test #%d: t%d .....%s    0.10 sec\n", i, i, i, outputsAndResults[2*i-1])
	}
	return log
}

func TestASignOfFailureIsNeverCleanNorExplainedByALeak(t *testing.T) {
	for _, sign := range []string{
		"Segmentation fault (core dumped)", "Bus error", "Fatal Python error: Aborted", "/bin/sh: 1: compute-sanitizer: not found",
		"bash: line 3: compute-sanitizer: command not found", "timeout: failed to run command 'compute-sanitizer': No such file or directory",
		"========= Target application returned an error", "make: *** [Makefile:9: check] Error 2", "##[error]Process completed with exit code 1.",
		"FAILED (failures=1, skipped=2)", "test result: FAILED. 3 passed; 1 failed", "test cases: 3 | 2 passed | 1 failed",
		"[doctest] Status: FAILURE!", "--- FAIL: TestScale (0.01s)", "thread 'main' panicked at src/main.rs:4:5:",
		"*** 1 failure is detected in the test module", "ERROR: Some tests did not pass: 3 passed, 1 failed", "Test Failed.",
		"!!!!!!!! KeyboardInterrupt !!!!!!!!", "!!!! _pytest.outcomes.Exit: no data !!!!", "ERROR: file or directory not found: t.py",
		"ERROR: usage: pytest [options]", "no tests ran in 0.01s", "ERROR: Job failed (system failure): pod deleted",
		"==7==ERROR: AddressSanitizer: heap-buffer-overflow", "# Out of bounds values : 12 FAILED",
		"[==========] Running 3 tests from 1 test suite.",
		"[  FAILED  ] Blas.Scale (1 ms)", "[ RUN      ] Blas.Scale", " 1 FAILED TEST", "FAILED t/test_a.py::test_b - assert 0",
		"t/test_a.py::test_b FAILED [ 50%]", "=== 1 failed, 2 passed in 0.18s ===", "2 passed, 1 error in 71.10s (0:01:11)",
		"1/1 Test #1: scale ....***Timeout   9.00 sec", "1/1 Test #1: scale ....***Not Run   0.00 sec",
		"50% tests passed, 1 tests failed out of 2", "1/1 MemCheck: #1: scale ....   Defects: 4",
		"job.sh: line 2: 25778 Killed                  python eval.py", "/bin/bash: line 1:    17 Terminated              ./app",
		"/var/spool/slurmd/job7/slurm_script: line 9: 4411 Illegal instruction     (core dumped) python eval.py",
		"run.sh: line 3: pytest: command not found", "python: can't open file '/x/eval.py': [Errno 2] No such file or directory",
		"  File \"/x/eval.py\", line 3\n    x = (\n        ^\nSyntaxError: '(' was never closed",
		"RuntimeError: CUDA error: an illegal memory access was encountered", "</ComputeSanitizerOutput>",
	} {
		if d := diagnose(t, banner+noErrors+sign+"\n"); d.Verdict != cause.Inconclusive || len(d.Unexplained) == 0 {
			t.Errorf("%s: beside a zero summary, got %s and %v", sign, d.Verdict, d.Unexplained)
		}
		if d := diagnose(t, banner+leak+sign+"\n"); d.Verdict != cause.Fault || len(d.Unexplained) == 0 {
			t.Errorf("%s: beside a leak, got %s and %v", sign, d.Verdict, d.Unexplained)
		}
	}
}

func TestWhatOnlyLooksLikeAFailureIsClean(t *testing.T) {
	for _, line := range []string{
		"    Start 1: warm-up", "Test Passed.", "______ test_results ______", "Command: \"ls\"", "worker-1 exited with code 0",
		"[  OK  ] Started nvidia-persistenced.service.", "+ pytest t/test_a.py::test_b", "t/test_a.py::test_b", "=== 3 passed, " +
			"1 xfailed in 0.18s ===",
		"t/test_a.py::test_b[a b] SKIPPED (CUDA error: out of memory) [ 50%]", "100% tests passed, " +
			"0 tests failed out of 2", "0 failed, 3 passed in 0.18s",
		"1/1 Test #1: scale ....***Skipped   0.00 sec", "1/1 Test #1: scale ....***Not Run (Disabled)   0.00 sec",
		"/bin/sh: line 1: nvcc: command not found",
		"setup.sh: line 4: warning: setlocale: LC_ALL: cannot change locale", "mesh: line 12: 400 vertices", "can't open file, using defaults",
		"test cases: 3 | 2 passed | 1 failed as expected", "[doctest] test cases: 3 | 3 passed | 0 failed | 0 skipped",
		"[ RUN      ] Pool.Full\nCUDA error: out of memory\n[       OK ] Pool.Full (1 ms)", "1/1 MemCheck: #1: scale ....   Defects: 0",
	} {
		if d := diagnose(t, banner+line+"\n"+noErrors); d.Verdict != cause.Clean || len(d.Unexplained) > 0 {
			t.Errorf("%s: got %s and %v", line, d.Summary, d.Unexplained)
		}
	}
}

func raising(exception string) string {
	return "Traceback (most recent call last):\n  File \"/app/train.py\", line 9, in <module>\n    main()\n" + exception + "\n"
}

func TestAFindingExplainsOnlyTheExceptionsThatComeOfIt(t *testing.T) {
	const (
		handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
		causing  = "\nThe above exception was the direct cause of the following exception:\n\n"
	)
	full, other := raising("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."), raising("KeyError: 'labels'")
	steps := strings.Repeat("step done\n", 50)
	for name, c := range map[string]struct {
		log       string
		explained bool
	}{
		"alone":                    {full, true},
		"wrapped twice":            {full + handling + raising("ValueError: no size fits") + causing + other, true},
		"survived":                 {other + steps + full, true},
		"after a kernel's fault":   {banner + asserted + other + noErrors, true},
		"after a caught error":     {full + steps + other, false},
		"at once":                  {full + other, false},
		"with a chain of its own":  {full + steps + raising("OSError: gone") + causing + other, false},
		"in another rank":          {prefixed("[rank0]: ")(full) + prefixed("[rank2]: ")(other), false},
		"after the tool had ended": {banner + asserted + noErrors + other, false},
	} {
		d := diagnose(t, c.log)
		isTold := slices.ContainsFunc(d.Caveats, func(caveat string) bool { return strings.Contains(caveat, "KeyError") })
		if d.Cause == nil || (len(d.Unexplained) == 0) != c.explained || isTold == c.explained {
			t.Errorf("%s: got %v and %q", name, d.Unexplained, d.Caveats)
		}
	}
}

func TestAFindingExplainsOnlyItsOwnTest(t *testing.T) {
	const failed, crashed = "***Failed", "========= Error: process didn't terminate successfully\n"
	for log, want := range map[string]string{
		inCTest(banner+leak, failed, banner+noErrors, "   Passed"):                 "",
		inCTest(asserted+"Aborted (core dumped)\n", "***Exception: Abort"):         "",
		inCTest(banner+leak, "***Timeout"):                                         "t1",
		inCTest(banner+crashed+leak, failed):                                       "t1",
		inCTest(asserted, failed, banner+crashed+noErrors, failed):                 "t2",
		inCTest(asserted, failed, "CUDA error: misaligned address\n", "   Passed"): "t2",
		inCTest(asserted, failed) + "    Start 2: t2\n":                            "t2",
	} {
		var got []string
		for _, f := range diagnose(t, log).Unexplained {
			got = append(got, f.Test)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q, from\n%s", got, want, log)
		}
	}
}

func TestTestNumbersAreNotRanks(t *testing.T) {
	var tests []string
	for range parser.MaxRanks + 10 {
		tests = append(tests, "ok\n"+banner+noErrors, "   Passed")
	}
	whole := inCTest(append(tests, asserted, "***Failed")...)
	for _, log := range []string{whole, whole[strings.LastIndex(whole, "\n4107: "):]} {
		d := diagnose(t, log)
		if d.Cause == nil || len(d.Cause.Ranks)+len(d.FailedRanks) > 0 || !slices.Equal(d.Cause.Tests, []string{"t4107"}) {
			t.Errorf("got %+v", d.Cause)
		}
	}
}

func TestAnEmptyLogBesideACleanOneIsNamed(t *testing.T) {
	answer := answerFor(t, []txtar.File{{Name: "rank0.log", Data: []byte(banner + noErrors)}, {Name: "rank1.log"}})
	if !strings.HasPrefix(answer, "inconclusive: rank1.log is empty") {
		t.Error(answer)
	}
}

func TestDisguisedSuitesNameTheSameTests(t *testing.T) {
	tests := func(log string) (all []string) {
		for _, test := range diagnose(t, log).Tests {
			all = append(all, fmt.Sprint(test.Name, test.Result, len(test.Findings), test.DiedOf))
		}
		return all
	}
	for _, suite := range []string{"ctest-verbose-parallel", "ctest-output-on-failure", "gtest", "pytest", "pytest-verbose-uncaptured"} {
		archive, err := txtar.ParseFile("testdata/suite-" + suite + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		log := string(archive.Files[0].Data)
		for _, name := range []string{"GitHub Actions", "gh run view", "bracketed time", "coloured words", "CRLF", "quoted", "docker compose"} {
			if got, want := tests(disguises[name](log)), tests(log); !slices.Equal(got, want) {
				t.Errorf("%s, %s:\n got %q\nwant %q", suite, name, got, want)
			}
		}
	}
}
