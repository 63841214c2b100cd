package cause_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"trace-triage/parser/cause"
)

func joined(rank, size int) string {
	return fmt.Sprintf("gpu-%03d:%d:9 [%d] NCCL INFO ncclCommInitRank comm 0x55 rank %d nranks %d cudaDev %[3]d nvmlDev %[3]d "+
		"busId %[6]db000\n",
		rank/8, 4000+rank, rank%8, rank, size, rank%8+1)
}

// joinedItsNode is as joined, for a communicator of one node's ranks.
func joinedItsNode(rank int) string {
	return strings.Replace(joined(rank, 8), fmt.Sprintf("rank %d ", rank), fmt.Sprintf("rank %d ", rank%8), 1)
}

func timedOut(rank int) string {
	return fmt.Sprintf("[rank%d]:[E1226 03:44:10.1 ProcessGroupNCCL.cpp:632] [Rank %[1]d] Watchdog caught collective operation timeout: "+
		"WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=4, NumelOut=4, Timeout(ms)=600000) ran for 600072 milliseconds\n", rank)
}

func rootCause(rank, code int) string {
	return fmt.Sprintf("Root Cause (first observed failure):\n[0]:\n  time      : 2026-12-26_03:45:10\n  host      : gpu-%03d\n"+
		"  rank      : %d (local_rank: %d)\n  exitcode  : %d (pid: %d)\n", rank/8, rank, rank%8, code, 4000+rank)
}

func TestTheRankThatBroughtAJobDownIsNamedInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 1))
	for name, end := range map[string]func(rank int) string{
		"silent":  func(int) string { return "" },
		"killed":  func(rank int) string { return rootCause(rank, -9) },
		"crashed": func(rank int) string { return rootCause(rank, -11) },
		"echo": func(rank int) string {
			return fmt.Sprintf("[rank%d]: RuntimeError: CUDA error: misaligned address\n", rank)
		},
		"assert": func(rank int) string { return fmt.Sprintf("[rank%d]: %s", rank, asserted) },
		"exception": func(rank int) string {
			return fmt.Sprintf("[rank%d]: Traceback (most recent call last):\n[rank%[1]d]: KeyError: 'x'\n", rank)
		},
	} {
		for range 10 {
			size := 16 + 8*random.IntN(6)
			bad := random.IntN(size)
			var start []string
			ends := []string{end(bad)}
			for rank := range size {
				if start = append(start, joined(rank, size), joinedItsNode(rank)); rank != bad {
					ends = append(ends, timedOut(rank))
				}
			}
			random.Shuffle(len(start), func(i, j int) { start[i], start[j] = start[j], start[i] })
			random.Shuffle(len(ends), func(i, j int) { ends[i], ends[j] = ends[j], ends[i] })
			// Another node's launcher blames a rank that its watchdog has aborted.
			d := diagnose(t, strings.Join(slices.Concat(start, ends), "")+rootCause((bad+8)%size, -6)+banner+noErrors)
			if d.Job == nil || d.Verdict == cause.Clean || d.Job.Waiting != size-1 {
				t.Fatalf("%s: %s, %+v", name, gist(d), d.Job)
			}
			blamed := d.Job.Absent
			if d.Job.First != nil {
				blamed = append(blamed, *d.Job.First)
			}
			want := fmt.Sprintf("rank %d on gpu-%03d (GPU %d, PCI 0000:%db:00.0)", bad, bad/8, bad%8, bad%8+1)
			if got := cause.PlaceList(blamed); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestOneNodesLogBlamesNoRankThatItLacks(t *testing.T) {
	for node := range 4 {
		var log string
		for rank := 8 * node; rank < 8*node+8; rank++ {
			log += timedOut(rank)
		}
		for _, start := range []string{"", joined(8*node, 32)} {
			if d := diagnose(t, start+log); d.Job.Waiting != 8 || len(d.Job.Absent) > 0 || d.Job.First != nil {
				t.Errorf("node %d: %+v", node, d.Job)
			}
		}
	}
}

func TestNoStepRunsOneRankAlone(t *testing.T) {
	for _, failure := range []string{"RuntimeError: CUDA error: misaligned address", "RuntimeError: CUDA error: invalid argument", asserted} {
		d := diagnose(t, prefixed("[rank3]: ")("Traceback (most recent call last):\n  File \"/app/train.py\", line 2, in <module>\n"+failure))
		for _, step := range d.NextSteps {
			if strings.Contains(step.Command, "train.py") || strings.Contains(step.Command, "cuda-gdb") {
				t.Errorf("after %s: %s", failure, step.Command)
			}
		}
	}
}

func TestEachXidHasTheCataloguesAction(t *testing.T) {
	for action, codes := range map[cause.Action][]int{
		cause.Restart: {32, 94}, cause.Reset: {46, 48, 62, 64, 74, 95, 109, 110, 119, 120, 140, 143, 149}, cause.Drain: {79},
		"": {43, 45, 63, 92, 93, 121},
	} {
		for _, code := range codes {
			d := diagnose(t, "NVRM: Xid (PCI:0000:01:00): "+strconv.Itoa(code)+", pid=1, name=app, text\n")
			if action == "" && d.Verdict != cause.Inconclusive || action != "" && (d.Cause == nil || d.Cause.Action != action) {
				t.Errorf("Xid %d: %s, want %q", code, gist(d), action)
			}
		}
	}
}

func TestOnlyAnXidOfTheJobsTimeOutranksItsFault(t *testing.T) {
	for when, want := range map[string]cause.Kind{
		"Dec 26 03:29:58": cause.Hardware, "Dec 26 03:05:00": cause.Hardware, "Dec 26 03:33:00": cause.Hardware,
		"Dec 26 11:30:20": cause.Hardware, // another time zone
		"Dec 26 00:10:00": cause.Assert, "Dec 26 04:15:00": cause.Assert, "Dec 20 03:30:00": cause.Assert,
	} {
		d := diagnose(t, when+" gpu-1 kernel: NVRM: Xid (PCI:0000:01:00): 48, pid=9, name=app, DBE\nDec 26 03:30:00 gpu-1 app[7]: "+asserted)
		if d.Cause.Kind != want || len(d.OtherFindings) != 1 {
			t.Errorf("%s: %s", when, gist(d))
		}
	}
}

func TestOnlyTheHostsThatNeedItAreDrained(t *testing.T) {
	xid := func(day, host, rest string) string {
		return "Dec " + day + " 03:34:00 " + host + " kernel: NVRM: Xid (PCI:0000:1b:00): " + rest + "\n"
	}
	const lost, contained = "79, GPU has fallen off the bus.", "94, Contained: SM"
	const reboot = "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
	job := ""
	for rank := range 16 {
		job += joined(rank, 16)
	}
	job += timedOut(0)
	for name, c := range map[string]struct{ log, hosts string }{
		"an old Xid on another host": {job + xid("19", "gpu-000", lost) + xid("26", "gpu-001", lost), "gpu-001"},
		"a host outside the job":     {job + xid("26", "gpu-077", lost), ""},
		"one driver asks for a reboot": {xid("26", "gpu-000", contained) + xid("26", "gpu-001", contained) +
			xid("26", "gpu-001", reboot), "gpu-001"},
		"a graver Xid comes later": {xid("26", "gpu-000", contained) + xid("26", "gpu-001", lost), "gpu-001"},
		"beside a GPU to reset":    {xid("26", "gpu-000", "48, DBE") + xid("26", "gpu-001", lost), "gpu-001"},
	} {
		hosts := ""
		for _, step := range diagnose(t, c.log).NextSteps {
			if rest, found := strings.CutPrefix(step.Command, "scontrol update nodename="); found {
				hosts = strings.Fields(rest)[0]
			}
		}
		if hosts != c.hosts {
			t.Errorf("%s: drains %q, want %q", name, hosts, c.hosts)
		}
	}
}

func TestARankThatWentOnAfterAnErrorIsNotBlamed(t *testing.T) {
	for _, caught := range []string{"Traceback (most recent call last):\nOSError: retry", "RuntimeError: CUDA error: invalid argument"} {
		d := diagnose(t, prefixed("[rank1]: ")(caught)+timedOut(0)+timedOut(1)+timedOut(3))
		if d.Job.First != nil || cause.PlaceList(d.Job.Absent) != "rank 2" {
			t.Errorf("after %q: %+v", caught, d.Job)
		}
	}
}

func TestAStopFromOutsideIsNoRanksFault(t *testing.T) {
	killed := prefixed("[rank1]: ")(raising("RuntimeError: DataLoader worker (pid 7781) is killed by signal: Terminated."))
	for _, reason := range []string{"TIME LIMIT", "PREEMPTION"} {
		stop := "slurmstepd: error: *** JOB 7 ON node07 CANCELLED AT 2025-03-12T10:20:00 DUE TO " + reason + " ***\n"
		if got, want := diagnose(t, stop+killed).Summary, diagnose(t, stop).Summary; got != want {
			t.Errorf("after the stop: got %q, want %q", got, want)
		}
		if got := diagnose(t, killed+stop).Summary; !strings.Contains(got, "rank 1") {
			t.Errorf("before the stop: got %q", got)
		}
	}
}

func TestAMonitoredBarrierNamesEveryLateRank(t *testing.T) {
	const failed = " failed to pass monitoredBarrier in 30000 ms\n"
	for log, want := range map[string]string{
		"[Rank 0]: Rank 2" + failed: "2", "[Rank 0]: Ranks 2" + failed: "2", "[Rank 0]: Ranks 2, 13" + failed: "2 13",
		"[Rank 0]: Rank 2" + failed + "[Rank 0]: Rank 3" + failed: "2 3",
	} {
		var got []string
		for _, place := range diagnose(t, prefixed("[rank0]: RuntimeError: ")(log)).Job.Absent {
			got = append(got, place.Rank)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q from %s", got, log)
		}
	}
}
