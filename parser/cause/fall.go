package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"trace-triage/parser"
)

// Which rank brought a distributed job down. When one rank fails or hangs, the others
// time out or lose their connection, and abort. The launcher may see those aborts first.

// firstFailure returns the process that failed first for a reason of its own, or nil.
func (j *job) firstFailure() *process {
	var own []*process
	for _, p := range j.ends {
		if p.failed || p.exit != nil && !p.waited() && !p.stalled && !j.onlyFollowed(p) {
			own = append(own, p)
		}
	}
	if slices.ContainsFunc(own, func(p *process) bool { return p.watchedFault }) { // Only those times are the faults' own.
		own = slices.DeleteFunc(own, func(p *process) bool { return !p.watchedFault })
	}
	if len(own) == 0 {
		return nil
	}
	timed := !slices.ContainsFunc(own, func(p *process) bool { return p.at.Time.IsZero() })
	return slices.MinFunc(own, func(a, b *process) int {
		if gap, _ := a.at.Time.Sub(b.at.Time); timed && a.failed == b.failed && (a.Rank == "") == (b.Rank == "") && gap != 0 {
			return cmp.Compare(gap, 0)
		}
		// Without times, what tells most. A rank that is killed has no time to speak, so its death comes before others' errors.
		return -slices.CompareFunc(a.signs(), b.signs(), compareBools)
	})
}

// signs say that a process was the first to fail, the strongest first.
func (p *process) signs() []bool {
	return []bool{p.isKilled() && p.Rank != "", p.Rank != "", p.failed && p.Place != (Place{}), p.exit != nil && p.exit.RootCause}
}

func (p *process) isKilled() bool {
	return p.exit != nil && p.exit.RootCause && (p.exit.Signal == "SIGKILL" || p.exit.Signal == "SIGSEGV" || p.exit.Signal == "SIGBUS")
}

// onlyFollowed knows the ends that need no cause of their own: a launcher's SIGTERM, and an abort where watchdogs have fired.
func (j *job) onlyFollowed(p *process) bool {
	others := slices.ContainsFunc(j.ends[:min(len(j.ends), maxListed)], (*process).waited)
	switch exit := p.exit; {
	case j.stop != nil && exit.Reason != parser.OutOfMemory &&
		(exit.Signal == "SIGKILL" || exit.Reason == parser.Exited || exit.From == toolWatch):
		return true
	case exit.Signal == "SIGTERM" || exit.Signal == "SIGINT":
		return true
	default:
		return others && (exit.Signal == "SIGABRT" || exit.Reason == parser.Exited && p.Rank == "")
	}
}

// waiting returns the ranks that only waited, those in the commonest collective first, and how many are in that.
func (j *job) waiting() (all []*process, alike int) {
	counts := map[collective]int{}
	for _, p := range j.ends {
		if p.waited() && !p.failed && (p.wait == nil || !p.wait.Idle) && (p.Rank != "" || len(j.ends) == 1) {
			all = append(all, p)
			counts[p.collective()]++
		}
	}
	slices.SortStableFunc(all, func(a, b *process) int {
		mine, theirs := a.collective(), b.collective()
		return cmp.Or(compareBools(mine.operation == "", theirs.operation == ""), counts[theirs]-counts[mine],
			mine.sequence-theirs.sequence, cmp.Compare(mine.operation, theirs.operation), mine.elements-theirs.elements)
	})
	if len(all) == 0 {
		return nil, 0
	}
	return all, counts[all[0].collective()]
}

type collective struct {
	operation          string
	sequence, elements int
}

func (p *process) collective() collective {
	if p.wait == nil {
		return collective{}
	}
	return collective{p.wait.Operation, p.wait.Sequence, p.wait.Elements}
}

func (c collective) String() string {
	if c.sequence == 0 {
		return c.operation
	} else if c.elements == 0 { // Older versions of PyTorch do not tell.
		return fmt.Sprintf("%s (collective %d)", c.operation, c.sequence)
	}
	return fmt.Sprintf("%s (collective %d, of %s)", c.operation, c.sequence, count(c.elements, "element"))
}

// absent returns the ranks that the waiting ones lack. It is sure where the logs say so, or hold those ranks' earlier lines.
func (j *job) absent(waiting []*process) (ranks []string, sure bool) {
	came, size := map[string]bool{}, j.size
	ranks = slices.Clone(j.awaited)
	for _, p := range j.ends {
		if p.wait != nil && p.wait.Idle {
			ranks = addRank(ranks, p.Rank)
		}
	}
	if len(ranks) > 0 {
		return ranks, true
	}
	if size > maxJobRanks || len(j.ends) == maxJobRanks {
		return nil, false
	}
	for _, p := range waiting {
		number, err := strconv.Atoi(p.Rank)
		if err != nil || number >= maxJobRanks || p.wait == nil || p.wait.Subgroup {
			return nil, false
		}
		came[p.Rank], size = true, max(size, number+1)
	}
	sure = true
	for number := range size {
		if rank := strconv.Itoa(number); !came[rank] {
			ranks, sure = append(ranks, rank), sure && j.ranks[rank] != nil
		}
	}
	// Where many are missing, the logs are more likely only a part of the job's.
	if len(ranks) > len(waiting) || !sure && 3*len(ranks) > len(waiting) {
		return nil, false
	}
	return ranks, sure
}

// A fall is the story of a job's end.
type fall struct {
	Job
	summary      string // empty if the logs show nothing but a finding or its echoes
	account      []string
	place        Place // the host to look at
	suspectsHost bool  // its kernel may have logged why
}

func (j *job) fall() (f fall) {
	waiting, alike := j.waiting()
	f.Size, f.Waiting, f.suspectsHost = j.size, len(waiting), j.stop == nil || j.stop.Reason <= parser.NodeFailed
	if len(waiting) > 0 {
		f.Collective = waiting[0].collective().operation
	}
	first, trouble := j.firstFailure(), j.worstTrouble()
	stopped := j.stopped(first)
	switch {
	case first == nil && len(stopped) > 0 && (j.stop == nil || slices.ContainsFunc(stopped, func(p *process) bool { return p.stalled })):
		if f.tellStopped(stopped); j.stop != nil {
			f.say("%s says that %s, at log line %d.", j.stop.From, stops[j.stop.Reason][0], j.stop.Line)
		}
		waiting, stopped = nil, nil // They have been told.
	case j.stop != nil && (first == nil || j.stop.Reason <= parser.NodeFailed && !first.failed):
		f.tellStop(j.stop)
		if first != nil {
			f.First, f.place = &first.Place, first.Place
			f.say("%s %s.", capital(first.name()), first.ending())
		}
	case first != nil && (j.distributed || first.exit != nil && first.exit.From == toolWatch):
		f.tellFirst(j, first)
	case first != nil && first.exit != nil:
		f.summary = "the job " + first.ending()
	case len(waiting) > 0 && trouble == nil:
		f.tellWait(j, waiting, alike)
		return f
	}
	if trouble != nil && (first == nil || trouble.kind == parser.AdapterEvent) {
		f.tellTrouble(j, trouble)
	}
	if stopped = slices.DeleteFunc(stopped, (*process).waited); len(stopped) > 0 {
		f.Waiting += len(stopped)
		f.say("%s only %s.", capital(nameAll(stopped)), howAllStopped(stopped))
	}
	if len(waiting) > 0 && (first != nil || j.stop != nil || len(waiting) > 1) {
		f.say("%s only %s.", count(len(waiting), "other rank"), describeWaiting(waiting[0]))
	}
	return f
}

func (f *fall) say(format string, args ...any) {
	f.account = append(f.account, fmt.Sprintf(format, args...))
}

func describeWaiting(p *process) string {
	switch {
	case p.wait == nil:
		return "lost the connection"
	case p.wait.Operation == "":
		return "timed out waiting"
	}
	return "timed out in " + p.wait.Operation
}

var stops = map[parser.ExitReason][2]string{
	parser.OutOfMemory: {"the job ran out of host memory",
		"The out-of-memory killer ended it, for the host's memory and not the GPU's. Ask for more, or load less at once."},
	parser.NodeFailed:  {"a node failed", "Restart the job without that node."},
	parser.TimeLimit:   {"the job reached its time limit", "If it should have ended by then, look at its last output for a hang."},
	parser.Preempted:   {"the job was preempted", "Nothing in the job caused that."},
	parser.Cancelled:   {"the job was cancelled", "That is scancel, or Slurm ending the other tasks after one has failed."},
	parser.Interrupted: {"the launcher was stopped from outside", "A user, a closed terminal or the scheduler sends such a signal."},
}

func (f *fall) tellStop(stop *parser.Exit) {
	f.summary, f.place.Host = stops[stop.Reason][0], stop.Host
	if stop.Reason == parser.NodeFailed && stop.Host != "" {
		f.summary = "node " + stop.Host + " failed"
	} else if stop.Signal != "" {
		f.summary += ", by " + stop.Signal
	}
	f.say("%s says so at log line %d. %s", stop.From, stop.Line, stops[stop.Reason][1])
}

func (f *fall) tellFirst(j *job, first *process) {
	f.First, f.place = &first.Place, first.Place
	if first.failed && first.Place == (Place{}) {
		f.First = nil // Its lines have no prefix.
		return
	}
	f.summary, f.suspectsHost = first.name()+" "+first.ending(), !first.failed
	when := ""
	if !first.at.Time.IsZero() {
		when = ", at " + first.at.Time.String()
	}
	if len(j.ends) > 1 || first.Place != (Place{}) {
		f.say("%s failed first%s%s.", capital(first.name()), when, Failure{Log: first.log, LogLine: first.at.Line}.where())
	}
	if first.failed {
		return
	}
	unlabelled := j.ranks[""]
	isVictim := func(exit parser.Exit) bool { return exit.PID == first.pid && isSameHost(exit.Host, first.Host) }
	switch signal := first.exit.Signal; {
	case slices.ContainsFunc(j.killed, isVictim) || first.exit.Reason == parser.OutOfMemory:
		f.say("It was killed because the host, or its cgroup, ran out of memory.")
	case first.exit.From == toolWatch:
		f.say("The launcher's log may name the signal. SIGKILL often means that the host ran out of memory, and SIGSEGV is a crash on the host.")
	case signal == "SIGKILL":
		f.say("SIGKILL comes from outside the process, most often from the kernel when the host or the cgroup is out of memory.")
	case signal == "SIGBUS":
		f.say("In a container, SIGBUS often means that /dev/shm is full.")
	case signal == "SIGSEGV":
		f.say("That is a crash on the host. In Python, PYTHONFAULTHANDLER=1 prints where.")
	case unlabelled != nil && unlabelled.failed:
		f.say("The error at log line %d names no rank, and is probably its own: it %s.", unlabelled.at.Line, cmp.Or(unlabelled.deed, "failed"))
	default:
		f.say("The log has no error from it. Its own output may be in another file.")
	}
}

// ending completes a sentence about how the process failed.
func (p *process) ending() string {
	switch exit := p.exit; {
	case p.failed:
		return cmp.Or(p.deed, "failed")
	case exit.Reason == parser.Signalled:
		return "died of " + cmp.Or(exit.Signal, "a signal")
	case exit.Reason == parser.Exited:
		return "exited with status " + strconv.Itoa(exit.Status)
	case exit.Reason == parser.OutOfMemory:
		return "ran out of host memory"
	}
	return "died"
}

func (p *process) name() string {
	who := "a process"
	switch {
	case p.Rank != "":
		who = ""
	case p.exit != nil && p.exit.Tasks != "":
		who = "task " + p.exit.Tasks
	case p.exit != nil && p.exit.LocalRank != "":
		who = fmt.Sprintf("local rank %s (pid %d)", p.exit.LocalRank, p.exit.PID)
	case p.pid != 0:
		who = fmt.Sprintf("process %d", p.pid)
	}
	return strings.TrimSpace(fmt.Sprint(who, " ", p.Place))
}

const absenceAdvice = "It may have hung in its own code or in a kernel, been slow, taken another branch, or lost its node."

func (f *fall) tellWait(j *job, waiting []*process, alike int) {
	common, who := waiting[0].collective(), count(len(waiting), "rank")
	if len(waiting) == 1 {
		who = waiting[0].name()
	}
	f.summary = who + " " + describeWaiting(waiting[0])
	if wait := waiting[0].wait; wait != nil && wait.Limit > 0 && common.operation != "" {
		f.say("%s waited %v in %v.", capital(count(alike, "rank")), wait.Limit, common)
	}
	ranks, sure := j.absent(waiting)
	for _, rank := range ranks {
		f.Absent = append(f.Absent, j.placeOf(rank))
	}
	switch {
	case len(ranks) > 0 && sure:
		f.place, f.summary = f.Absent[0], PlaceList(f.Absent)+" never came: "+f.summary
		f.say("The ranks that timed out are only echoes. Look at the last output of %s. %s", RankList(ranks), absenceAdvice)
	case len(ranks) > 0:
		f.place = f.Absent[0]
		f.say("The log has no time-out from %s, which is probably what the others waited for. %s", RankList(ranks), absenceAdvice)
	case alike < len(waiting) && waiting[alike].collective().sequence > 0 && !waiting[alike].wait.Subgroup && !waiting[0].wait.Subgroup:
		f.say("But %s waited in %v. All ranks of a process group must make the same collectives in the same order.",
			waiting[alike].name(), waiting[alike].collective())
	case len(waiting) == j.size:
		f.say("Every rank had joined it, so suspect the network, or a kernel that hung before it in one rank's stream.")
	default:
		f.say("That only says that another rank died, hung or was slow. This log does not show which: add the logs of all ranks.")
	}
}

type troubleMeaning struct {
	kind             parser.Trouble
	summary, meaning string
}

// troubleMeanings are in the order of how much each tells.
var troubleMeanings = []troubleMeaning{
	{parser.AdapterEvent, "a network adapter reported an error", "Check its port with ibstat, and drain the node if the link is down."},
	{parser.LinkFailed, "a transfer between ranks failed", "Either the peer had died, or the link between them is down or misconfigured."},
	{parser.Unreachable, "a rank could not connect to another",
		"Check that the peer is running, and NCCL_SOCKET_IFNAME and the firewall between the nodes."},
	{parser.PeerGone, "a rank lost its connection to another", "That is an echo: the peer has died. Look at the peer's log."},
	{parser.CallFailed, "an NCCL call failed", "With NCCL_DEBUG=WARN, NCCL prints why."},
}

// worstTrouble leaves out the errors that any time-out brings with it.
func (j *job) worstTrouble() *troubleMeaning {
	timedOut := slices.ContainsFunc(j.ends, func(p *process) bool { return p.wait != nil })
	for _, known := range troubleMeanings {
		if j.troubles[known.kind] != nil && (!timedOut || known.kind == parser.AdapterEvent || known.kind == parser.LinkFailed) {
			return &known
		}
	}
	return nil
}

func (f *fall) tellTrouble(j *job, known *troubleMeaning) {
	trouble := *j.troubles[known.kind]
	if warning := j.troubles[parser.Warned]; warning != nil && known.kind == parser.CallFailed {
		trouble.Text += ", after the warning: " + warning.Text
	}
	f.summary, f.place = cmp.Or(f.summary, known.summary), cmp.Or(f.place, trouble.process.Place)
	f.say("In %s, at log line %d, %s says: %s %s", trouble.process.name(), trouble.Line, trouble.From,
		sentence(clip(trouble.Text)), known.meaning)
}
