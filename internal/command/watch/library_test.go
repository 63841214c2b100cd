//go:build cuda

package watch

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"trace-triage/internal/gputest/mockdriver"
	"trace-triage/internal/host/toolkit"
	"trace-triage/parser/cause"
)

// These tests run the built command and library against a mock driver: see "make recorder-test".

var binary, native, pythons = absolute("../../../bin/trace-triage"), "", strings.Fields(cmp.Or(os.Getenv("PYTHONS"), "python3"))

func absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

func TestMain(m *testing.M) { mockdriver.Main(m.Run, buildMock) }

func buildMock(dir string) error {
	const mock = "../../program/recording/testdata/mock"
	native = filepath.Join(dir, "native")
	library := func(name string, args ...string) []string {
		return append([]string{"-shared", "-fPIC", "-Wl,-Bsymbolic,-z,now,-soname," + name, "-o", filepath.Join(dir, name)}, args...)
	}
	for _, args := range [][]string{
		library("libcuda.so.1", mock+"/mock.cc", "testdata/driver.cc", "-ldl", "-pthread"),
		library("libcudadebugger.so.1", "-x", "c++", os.DevNull),
		library("libc10.so", "testdata/c10.cc"),
		library("libnccl.so.2", mock+"/nccl.cc", "-l:libcuda.so.1"),
		library("libcudart.so", "testdata/runtime.cc", "-l:libcuda.so.1", "-lc10", "-l:libnccl.so.2", "-ldl"),
		{"-g", "-pthread", "testdata/native.cc", "-o", native, "-lcudart", "-ldl", "-Wl,-rpath-link," + dir},
		library("libbase.so", "-DBASE", "testdata/plugin.cc", "-ldl"),
		library("libplugin.so", "-DPLUGIN", "testdata/plugin.cc", "-lbase", "-l:libcuda.so.1"),
		library("libtool.so", "testdata/plugin.cc", "-ldl"),
		{"-fno-pie", "-no-pie", "-pthread", "testdata/unchanged.cc", "-o", filepath.Join(dir, "unchanged"), "-l:libcuda.so.1", "-ldl"},
	} {
		if err := mockdriver.Compile(append([]string{"-I" + mock, "-L" + dir}, args...)...); err != nil {
			return err
		}
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "cuda-gdb"), []byte("#!/bin/sh\ncat core\n"), 0o755),
		os.Setenv("PATH", dir+":"+os.Getenv("PATH")), os.Setenv("LD_LIBRARY_PATH", dir), os.Setenv("TMPDIR", dir),
		os.Setenv("MOCK_RUNTIME", filepath.Join(dir, "libcudart.so")), os.Unsetenv(toolkit.HelpersVariable))
}

func scene(args ...string) []string {
	return append([]string{pythons[0], "testdata/scenes.py"}, args...)
}

var placeInScene = regexp.MustCompile(`(scenes\.py|native\.cc):(\d+)`)

// labelled puts the comment on a scene's line in the place of its number, and unwraps a report's paragraphs.
func labelled(text string) string {
	text = placeInScene.ReplaceAllStringFunc(text, func(place string) string {
		file, number, _ := strings.Cut(place, ":")
		source, _ := os.ReadFile("testdata/" + file)
		for i, line := range strings.Split(string(source), "\n") {
			if label := regexp.MustCompile(`(#|//) (\w+)$`).FindStringSubmatch(line); fmt.Sprint(i+1) == number && label != nil {
				return "<" + label[2] + ">"
			}
		}
		return place
	})
	text = regexp.MustCompile(`[\d.]+(ns|µs|ms|s)\b`).ReplaceAllString(text, "T")
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "trace-triage|", "")), " ")
}

func watched(t *testing.T, status int, flags, program []string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.Command(binary, slices.Concat([]string{"watch"}, flags, []string{"--"}, program)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%v ended with %v, not %d:\n%s", cmd, err, status, &errs)
	}
	return out.String(), errs.String()
}

func reportOf(t *testing.T, status int, program ...string) string {
	t.Helper()
	_, stderr := watched(t, status, nil, program)
	return stderr
}

// says checks that a report has each phrase, and none of those that start with "!".
func says(t *testing.T, report string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if absent, ok := strings.CutPrefix(phrase, "!"); strings.Contains(labelled(report), absent) == ok {
			t.Errorf("want %q in:\n%s", phrase, report)
		}
	}
}

const lateFree = "Its argument 1 points to byte 16 of the 67,108,864-byte tensor made at <table>, which was freed at <replaced>, " +
	"T before the launch, and returned to the driver at <emptied>, T before the launch."

func TestLibraryNamesWhatAGraphStillPointsTo(t *testing.T) {
	for _, python := range pythons {
		says(t, reportOf(t, 1, python, "testdata/scenes.py", "late_free"), lateFree,
			"use-after-free in kernel gather_kernel, launched at <gather>", "<gather>: use after free in kernel gather_kernel",
			"a node of a graph, which was launched at <replay>", "argument 2 64",
			"argument 3, byte 8 the live 1,024-byte tensor made at <temporary>",
			"T busy_kernel", "0 a graph of 2 kernels <replay>", "!-lineinfo")
	}
}

func TestLibraryRemembersTheFreeAfterItsTablesHaveTurnedOver(t *testing.T) {
	says(t, reportOf(t, 1, scene("late_free", "100000")...), lateFree)
	says(t, reportOf(t, 1, scene("graphs_come_and_go")...), lateFree, "!more live allocations")
}

func TestLibraryBlamesNoFreeThatDidNoHarm(t *testing.T) {
	says(t, reportOf(t, 1, scene("harmless_frees")...), "invalid-address in kernel wild_kernel", "!use after free")
	says(t, reportOf(t, 1, scene("freed_after_launch")...), "<overrun>: ", "byte 8 the live 1,048,576-byte allocation", "!use after free")
	says(t, reportOf(t, 1, scene("end_pointer")...), "launched at <range>", "argument 4 the end of the live", "!use after free")
	says(t, reportOf(t, 1, scene("late_free", "1", "edited")...), "<gather>: ", "!use after free", "!argument 1")
}

func TestLibraryTellsLaunchesOfOneKernelApart(t *testing.T) {
	says(t, reportOf(t, 3, scene("bad_index")...), "assert in kernel lookup_kernel, launched at <tokens>", "argument 2 -1", "!<refused>")
	says(t, reportOf(t, 3, scene("bad_index", "8", "wait")...), "launched at <tokens>")
	says(t, reportOf(t, 3, scene("bad_index", "8")...), "one of 2 launches. Latest first, they are from <tokens> and <positions>",
		"!launched at")
	says(t, reportOf(t, 1, scene("reloaded")...), "assert in kernel another_kernel, launched at <reloaded>")
}

func TestLibraryNamesNativeLines(t *testing.T) {
	for _, name := range []string{"plain", "crowd"} {
		says(t, reportOf(t, 1, native, name), "use-after-free in kernel scale_kernel, launched at <late>",
			"byte 400 of the 4,000-byte allocation made at <made>, which was freed at <freed>",
			"T scale_kernel <early> -T other_kernel <other> 0 scale_kernel <late>", "!forked_kernel")
	}
}

func TestLibraryPassesOverTheStubsOfATemplate(t *testing.T) {
	for _, namespace := range []string{"global", "named", "anonymous"} {
		says(t, reportOf(t, 1, native, namespace), "launched at <"+namespace+">", "!stub")
	}
}

func TestLibraryClaimsLessWithoutADump(t *testing.T) {
	t.Setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "0")
	says(t, reportOf(t, 1, scene("late_free")...), lateFree, "No core dump was read")
	says(t, reportOf(t, 3, scene("bad_index")...), "assert in an unknown kernel", "inconclusive: CUDA_ERROR_ASSERT, and 2 launches had not")
}

func TestLibraryGivesTheProgramAnErrorThatTheDriverLost(t *testing.T) {
	for _, pause := range []string{"0", "2"} {
		stdout, stderr := watched(t, 0, nil, scene("lost_error", pause))
		says(t, stdout+stderr, "710 710", "assert in kernel lookup_kernel, launched at <lost>")
	}
}

func TestLibraryReportsAFaultThatTheWaitMissed(t *testing.T) {
	const named = "invalid-address in kernel last_store at store.cu:7"
	for _, then := range []string{"exit", "reset"} {
		says(t, reportOf(t, 1, scene("late_fault", then)...), named+", launched at <stored>", "the exit status is 1, not 0", "!No core dump")
	}
	says(t, reportOf(t, 1, scene("late_fault", "again")...), named, "they are from <innocent> and <stored>", "!launched at")
	stdout, stderr := watched(t, 0, nil, scene("late_fault", "poll"))
	says(t, stdout+stderr, named, "error 700", "!exit status")
}

func TestLibraryGoesByTheDumpAloneWhereItWasNotLoaded(t *testing.T) {
	says(t, reportOf(t, 1, "env", "-u", "LD_PRELOAD", native, "plain"), "invalid-address in kernel scale_kernel",
		"LD_PRELOAD did not reach it")
}

func TestLibraryLeavesAProgramsHabitsAlone(t *testing.T) {
	for _, habit := range strings.Fields("next-lookup lookup-errors large-argument function-pointer plugin forks other-tool") {
		t.Run(habit, func(t *testing.T) {
			if habit == "other-tool" {
				t.Setenv("LD_PRELOAD", "libtool.so")
			}
			says(t, reportOf(t, 0, "unchanged", habit), "!trace-triage")
		})
	}
	sanitized := filepath.Join(t.TempDir(), "sanitized")
	build := exec.Command("sh", "-c", `echo 'int main() {}' | g++ -fsanitize=address -x c++ - -o "$0" && "$0"`, sanitized)
	if err := build.Run(); err != nil {
		t.Skip("AddressSanitizer does not work here: ", err)
	}
	says(t, reportOf(t, 0, sanitized), "!ASan")
}

func TestLibraryKeepsReportsAndDumps(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "reports")
	stdout, _ := watched(t, 1, []string{"--json", "-o", dir}, scene("late_free"))
	var r Report
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || r.Cause.Kind != cause.UseAfterFree || !r.Launch.Arguments[0].IsDangling() {
		t.Fatalf("%v in %s", err, stdout)
	}
	text, err := os.ReadFile(filepath.Join(dir, r.Name()+".log"))
	if dump, unread := os.ReadFile(r.Core); err != nil || unread != nil || filepath.Dir(r.Core) != dir || len(dump) == 0 {
		t.Errorf("%v, and the dump %s: %v", err, r.Core, unread)
	}
	says(t, string(text), lateFree)
}

// A job is a watched program that a test talks to.
type job struct {
	*exec.Cmd
	t      *testing.T
	input  io.WriteCloser
	output *bufio.Scanner
}

func begin(t *testing.T, flags, program []string) *job {
	j := &job{Cmd: exec.Command(binary, slices.Concat([]string{"watch"}, flags, []string{"--"}, program)...), t: t}
	output, both, _ := os.Pipe()
	stdin, input, _ := os.Pipe()
	j.Stdin, j.Stdout, j.Stderr, j.SysProcAttr = stdin, both, both, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(j.Start(), both.Close(), stdin.Close(), output.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Kill(-j.Process.Pid, syscall.SIGKILL) })
	j.input, j.output = input, bufio.NewScanner(output)
	return j
}

// until returns the output up to a line with some text, or to its end for none.
func (j *job) until(text string) (read string) {
	j.t.Helper()
	for j.output.Scan() {
		if read += j.output.Text() + "\n"; text != "" && strings.Contains(j.output.Text(), text) {
			return read
		}
	}
	if text != "" || j.output.Err() != nil {
		j.t.Fatalf("no %q (%v) in:\n%s", text, j.output.Err(), read)
	}
	return read
}

func (j *job) ready() (pid int) {
	_, _ = fmt.Sscanf(j.until("ready"), "ready %d", &pid)
	return pid
}

func (j *job) ends(status int) (rest string) {
	j.t.Helper()
	if rest = j.until(""); j.Wait() != nil != (status != 0) || j.ProcessState.ExitCode() != status {
		j.t.Errorf("it ended with %v, not %d, after:\n%s", j.ProcessState, status, rest)
	}
	return rest
}

func (j *job) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func TestLibraryReportsOnAServerThatOutlivesItsFault(t *testing.T) {
	j := begin(t, nil, scene("server"))
	says(t, j.until("cudacore"), "launched at <request>")
	j.must(j.input.Close())
	says(t, j.ends(0), "!watch:")
}

func TestLibraryPassesAllThroughAndIsSilent(t *testing.T) {
	j := begin(t, nil, scene("idle"))
	j.ready()
	j.must(j.Process.Signal(syscall.SIGUSR1))
	j.until("got USR1")
	j.must(j.Process.Signal(syscall.SIGTERM))
	if rest := j.ends(128 + int(syscall.SIGTERM)); rest != "" {
		t.Errorf("it printed %q", rest)
	}
}

func TestLibraryPassesEachSignalOnce(t *testing.T) {
	j := begin(t, nil, scene("idle"))
	j.ready()
	j.must(syscall.Kill(-j.Process.Pid, syscall.SIGUSR1)) // to the group, as a launcher does
	j.until("got USR1")
	j.must(j.Process.Signal(syscall.SIGUSR2)) // Signals are passed on in order.
	says(t, j.until("got USR2"), "!got USR1")
	j.must(j.Process.Signal(syscall.SIGALRM))
	says(t, j.ends(128+int(syscall.SIGALRM)), "!got USR1")

	script := exec.Command("sh", "-c", `"$0" watch -- sh -c 'kill -INT $$; echo alive' & wait`, binary)
	if output, _ := script.CombinedOutput(); string(output) != "alive\n" {
		t.Errorf("a script's background job did not ignore an interrupt: %q", output)
	}
}

func TestLibraryAsksOnlyWorkingProcessesForADump(t *testing.T) {
	broken := t.TempDir()
	t.Setenv("PATH", broken+":"+os.Getenv("PATH"))
	j := begin(t, []string{"--dump"}, append([]string{"sh", "-c", `"$@" only_allocates & sleep 1; exec "$@" idle`, "sh"}, scene()...))
	j.must(os.WriteFile(filepath.Join(broken, "cuda-gdb"), []byte("#!/bin/sh\n"), 0o755))
	j.ready()
	j.must(j.Process.Signal(syscall.SIGPWR))
	says(t, j.until("cudacore"), "No core dump was read", "has ended this process's GPU work", "!unknown kernel", "!goes on")
	j.must(syscall.Kill(-j.Process.Pid, syscall.SIGTERM))
	says(t, j.ends(128+int(syscall.SIGTERM)), "!watch:")
}

func TestLibraryReportsOnceUnderTwoWatchers(t *testing.T) {
	report := reportOf(t, 1, append([]string{binary, "watch", "--"}, scene("late_free")...)...)
	if says(t, report, lateFree, "!No core dump"); strings.Count(report, "watch:") != 1 {
		t.Error(report)
	}
}

func TestLibraryReportsOnASignalAndAfterAKill(t *testing.T) {
	j := begin(t, []string{"--report-on", "usr1"}, scene("idle"))
	pid := j.ready()
	for range 2 {
		j.must(j.Process.Signal(syscall.SIGUSR1))
		says(t, j.until("goes on"), ": running", "no kernel is running", "The default stream has finished", "quick_kernel <quick>", "!got USR1")
	}
	j.must(syscall.Kill(pid, syscall.SIGKILL))
	says(t, j.ends(128+int(syscall.SIGKILL)), ": killed", "killed by signal 9", "quick_kernel <quick>")
}

func TestLibraryLetsTheProgramOutliveTheWatcher(t *testing.T) {
	j := begin(t, nil, scene("idle"))
	j.ready()
	j.must(j.Process.Kill())
	_, _ = j.Process.Wait()
	_, _ = fmt.Fprintln(j.input, 50000)
	j.until("done")
}

func TestLibraryNeedsNoDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "reports")
	t.Setenv("TMPDIR", "/dev/full")
	_, stderr := watched(t, 1, []string{"-o", dir}, append([]string{"sh", "-c", `rmdir "$0" && exec "$@"`, dir}, scene("late_free")...))
	says(t, stderr, lateFree, "a report was not written")
	says(t, reportOf(t, 1, "sh", "-c", `ulimit -f 100 && exec "$@"`, "sh", native, "plain"), "!killed")
}

func TestLibraryTakesNoMoreMemoryForMoreLaunches(t *testing.T) {
	j := begin(t, nil, scene("idle"))
	status := fmt.Sprintf("/proc/%d/status", j.ready())
	var sizes []string
	for _, launches := range []int{30_000, 270_000} {
		_, _ = fmt.Fprintln(j.input, launches)
		j.until("done")
		content, err := os.ReadFile(status)
		j.must(err)
		sizes = append(sizes, regexp.MustCompile(`RssShmem:.*`).FindString(string(content)))
	}
	if sizes[0] != sizes[1] {
		t.Errorf("it grew: %q", sizes)
	}
}

func TestLibraryTakesNoDumpOfALiveProcessUnasked(t *testing.T) {
	j := begin(t, []string{"--timeout", "1s"}, scene("rank", "3"))
	says(t, j.until("--dump"), "Stream 1 has 1 launch that the host has not seen end, beginning with nccl_forever at <stuck>",
		"beginning with after_kernel at <after>. It was told to wait for stream 1", "The program goes on", "!is running", "!still running")
	j.must(syscall.Kill(-j.Process.Pid, syscall.SIGTERM))
	says(t, j.ends(128+int(syscall.SIGTERM)), "rank 0: ended; last collective 3")
	j = begin(t, []string{"--timeout", "1s"}, scene("one_stuck_kernel"))
	says(t, j.until("goes on"), "<alone>: kernel nccl_forever is still running", "The default stream is running nccl_forever")
}

func TestLibraryClaimsNoMoreOfAStallThanTheRingHolds(t *testing.T) {
	j := begin(t, []string{"--timeout", "1s"}, scene("forgotten_stuck_kernel"))
	says(t, j.until("--dump"), "!no kernel is running")
}

func TestLibraryReportsAFaultAfterAStallThatGaveNoDump(t *testing.T) {
	t.Setenv("CUDA_COREDUMP_FILE", filepath.Join(t.TempDir(), "own.%p"))
	_, report := watched(t, 1, []string{"--timeout", "1s", "--dump"}, scene("pause_then_fault"))
	says(t, report, ": no progress", "invalid-address in kernel wild_kernel", "!still running")
}

func TestLibraryShowsWhoWaitsForWhom(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SLURM_PROCID", "0")
	t.Setenv("SLURM_STEP_NUM_TASKS", "1")
	j := begin(t, []string{"-o", dir, "--timeout", "2s", "--dump"}, append([]string{"sh", "-c", `"$@" 3 & "$@" 2`, "sh"}, scene("rank")...))
	says(t, j.until("cudacore")+j.until("cudacore"),
		"rank 0: no progress; last collective 3 (all-gather)", "rank 1: no progress; last collective 2 (all-reduce)",
		"<stuck>: kernel nccl_forever is still running", "A thread has been in cuMemcpy for T, at <blocked>",
		"Stream 1 is running nccl_forever", "The default stream waits for stream 1", "all-gather at <collective>, in a group of 2",
		"all-reduce at <subgroup>, in a group of 1")
	j.must(syscall.Kill(-j.Process.Pid, syscall.SIGTERM))
	says(t, j.ends(128+int(syscall.SIGTERM)), "!watch:")

	logs, _ := filepath.Glob(dir + "/*.log")
	answer, _ := exec.Command(binary, append([]string{"--json"}, logs...)...).Output()
	var merged cause.Diagnosis
	err := json.Unmarshal(answer, &merged)
	if err != nil || merged.Job == nil || len(merged.Job.Absent) != 1 || merged.Job.Absent[0].Rank != "1" {
		t.Errorf("the reports merge to %s (%v)", answer, err)
	}
}

// BenchmarkLibraryCost reports what watching adds to a call from Python, by the least of many rounds.
func BenchmarkLibraryCost(b *testing.B) {
	least := func(b *testing.B, command []string) (nanoseconds float64) {
		output, err := exec.Command(command[0], command[1:]...).Output()
		if _, unread := fmt.Sscan(string(output), &nanoseconds); err != nil || unread != nil {
			b.Fatal(err, unread)
		}
		return nanoseconds
	}
	for _, work := range []string{"launch", "graph", "tensor"} {
		b.Run(work, func(b *testing.B) {
			plain, watched := math.Inf(1), math.Inf(1)
			for b.Loop() {
				plain = min(plain, least(b, scene("timed", work)))
				watched = min(watched, least(b, append([]string{binary, "watch", "--"}, scene("timed", work)...)))
			}
			b.ReportMetric(watched-plain, "ns/op")
		})
	}
}
