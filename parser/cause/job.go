package cause

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"trace-triage/parser"
)

// What the logs show of a distributed job: where its ranks run, and how each ended.

// maxJobRanks bounds the ranks that are kept.
const maxJobRanks = 1 << 14

// A job is all the ranks in all the logs.
type job struct {
	distributed bool
	size        int // of the largest communicator, which is taken to be the whole job's
	ranks       map[string]*process
	byPID       map[hostAndPID]*process
	ends        []*process // those that failed or waited, in the order of the logs
	awaited     []string   // the ranks that others say they waited for

	stopLog  *input        // where the stop is
	stop     *parser.Exit  // the scheduler's or launcher's reason to end all ranks
	killed   []parser.Exit // by the kernel, for lack of memory
	troubles map[parser.Trouble]*commTrouble
}

type hostAndPID struct {
	host string
	pid  int
}

// A process is a rank, or a process whose rank the logs do not give.
type process struct {
	Place
	pid    int
	joined int // the size of the communicator that its rank is taken from

	failed   bool   // for a reason that may be its own
	doomed   bool   // by a kernel's fault, after which a rank can still time out
	deed     string // "raised ValueError: ..."; empty for a finding
	exit     *parser.Exit
	wait     *parser.Wait
	lostPeer bool
	at       parser.Span // of its first error, or else of its end
	log      string

	// What "trace-triage watch" has said.
	watchedFault bool
	stalled      bool // it has made no progress since its last collective
	progress     *parser.Watched
}

// A commTrouble is the first error of its kind in the communication between ranks.
type commTrouble struct {
	parser.CommError
	process *process
}

func (p *process) waited() bool { return p.wait != nil || p.lostPeer }

func (j *job) rank(label string) *process {
	p := j.ranks[label]
	if p == nil {
		if p = (&process{Place: Place{Rank: clip(label)}}); len(j.ranks) < maxJobRanks {
			j.ranks[p.Rank] = p
		}
	}
	return p
}

// takeLabel notes a rank that a line's prefix names.
func (j *job) takeLabel(rank string, origin parser.Origin) {
	if rank == "" {
		return
	}
	j.locate(j.rank(rank), origin)
	j.distributed = j.distributed || origin.JobRank || len(j.ranks) > 1 && isNumber(rank)
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

func (j *job) locate(p *process, origin parser.Origin) {
	if p.Host == "" {
		p.Host = clip(origin.Host)
	}
	if p.pid = cmp.Or(p.pid, origin.PID); p.pid != 0 && p.Host != "" && len(j.byPID) < maxJobRanks {
		j.byPID[hostAndPID{p.Host, p.pid}] = p
	}
}

// takeMember numbers a process by the largest communicator that it joins. Smaller ones count their own members from 0.
func (j *job) takeMember(member *parser.Member) {
	known := j.byPID[hostAndPID{member.Host, member.PID}]
	if known != nil && known.joined >= member.Size && known.GPU != nil && *known.GPU == member.GPU || member.Size < j.size && !member.JobRank {
		return
	}
	if member.Size > j.size {
		for label, p := range j.ranks {
			if p.joined > 0 && !slices.Contains(j.ends, p) {
				delete(j.ranks, label)
				delete(j.byPID, hostAndPID{p.Host, p.pid})
			}
		}
		j.size, j.distributed = member.Size, j.distributed || member.Size > 1
	}
	label := strconv.Itoa(member.Number)
	if member.JobRank {
		label = member.Rank
	}
	if p := j.rank(label); p.GPU == nil {
		p.Place = Place{Rank: p.Rank, Host: cmp.Or(clip(member.Host), p.Host), GPU: new(member.GPU), Bus: pciAddress(clip(member.Bus))}
		p.pid, p.joined = member.PID, member.Size
		j.locate(p, member.Origin)
	}
}

// processAt returns the process that wrote a line, or that a launcher's line is about.
func (j *job) processAt(rank string, origin parser.Origin) *process {
	p := j.byPID[hostAndPID{origin.Host, origin.PID}]
	switch {
	case p != nil && (rank == "" || !origin.JobRank):
		return p
	case rank == "" && origin.Host != "":
		p = &process{}
	default:
		p = j.rank(rank)
	}
	j.locate(p, origin)
	return p
}

func (j *job) placeOf(rank string) Place { return j.rank(rank).Place }

// withRank adds the rank that uses a GPU.
func (j *job) withRank(gpu Place) Place {
	for _, p := range j.ranks {
		if p.Host != "" && gpu.Host != "" && isSameHost(p.Host, gpu.Host) && p.Bus != "" && strings.EqualFold(p.Bus, gpu.Bus) {
			gpu.Rank, gpu.GPU = p.Rank, p.GPU
		}
	}
	return gpu
}

// allHosts returns the job's hosts if every rank's is known.
func (j *job) allHosts() []string {
	hosts := map[string]bool{}
	for rank := range min(j.size, maxJobRanks+1) {
		p := j.ranks[strconv.Itoa(rank)]
		if p == nil || p.Host == "" {
			return nil
		}
		hosts[p.Host] = true
	}
	return slices.Collect(maps.Keys(hosts))
}

// end returns the process of a line that tells of its failure.
func (j *job) end(r *run, span parser.Span) *process {
	p := j.processAt(r.rank, span.Origin)
	if p.at.Line == 0 && len(j.ends) < maxJobRanks {
		p.at, p.log, j.ends = span, r.input.name, append(j.ends, p)
	}
	return p
}

// takeError notes an error that is a process's own, unless it has been waiting for another.
func (j *job) takeError(r *run, span parser.Span, deed string, fatal bool) {
	p := j.end(r, span)
	if !p.failed && !p.waited() {
		p.failed, p.deed, p.at, p.log = true, clip(deed), span, r.input.name
	}
	p.doomed = p.doomed || fatal
}

// isBeingStopped says that a log has told of a stop that no rank caused. What Python raises from then on comes of the signals.
func (j *job) isBeingStopped(in *input) bool {
	return j.stopLog == in && (j.stop.Reason == parser.TimeLimit || j.stop.Reason == parser.Preempted)
}

func (e *evidence) takeJobEvent(r *run, event parser.Event) {
	j := &e.job
	switch event := event.(type) {
	case *parser.Wait:
		j.distributed = true
		for _, rank := range event.Awaited {
			j.awaited = addRank(j.awaited, clip(rank))
		}
		if p := j.end(r, event.Span); p.wait == nil || p.wait.Sequence == 0 && event.Sequence > 0 {
			p.wait, p.failed = new(*event), p.failed && (p.doomed || event.Sequence == 0) // It got to the collective, so it had caught its error.
			p.wait.Operation = clip(event.Operation)
		}
		e.takeFailure(r, FailedJob, "a rank timed out waiting for the others", event.Line)
	case *parser.Exit:
		j.takeExit(r, event)
		if !event.Bystander {
			e.takeFailure(r, FailedJob, event.From+" reports a failure", event.Line)
		}
	case *parser.CommError:
		e.takeCommError(r, event)
	}
}

func (j *job) takeExit(r *run, exit *parser.Exit) {
	exit = new(*exit)
	switch {
	case exit.Bystander:
		if len(j.killed) < maxListed {
			j.killed = append(j.killed, *exit)
		}
	case exit.Reason >= parser.NodeFailed || exit.Reason == parser.OutOfMemory && exit.Tasks == "":
		// The launcher's signal and the cancellation only follow from a reason that says more.
		if j.stop == nil || exit.Reason < j.stop.Reason || exit.Reason == j.stop.Reason && j.stop.Host == "" {
			j.stop, j.stopLog = exit, r.input
		}
	default:
		j.distributed = j.distributed || exit.Tasks != "0" && exit.From != toolWatch
		if p := j.end(r, exit.Span); p.exit == nil || p.exit.From == toolWatch || exit.RootCause && !p.exit.RootCause {
			if p.exit = exit; !p.failed && !p.waited() {
				p.at = exit.Span
			}
		}
	}
}

// setupTroubles are NCCL's failures for a reason of their own, and what to do about each.
var setupTroubles = map[parser.Trouble]struct{ title, meaning string }{
	parser.SharedGPU: {"two ranks use one GPU",
		"Give each rank its own, as with torch.cuda.set_device(local_rank), and start no more ranks on a node than it has GPUs."},
	parser.SharedMemory: {"NCCL has no room in /dev/shm", "Give the container more, as with docker's --shm-size or --ipc=host."},
	parser.PinnedMemory: {"NCCL cannot register memory with the network adapter",
		"Usually the limit on locked memory is too low: see ulimit -l, and docker's --ulimit memlock=-1."},
	parser.NoInterface: {"NCCL finds no network interface", "Set NCCL_SOCKET_IFNAME to one that exists on every node."},
}

func (e *evidence) takeCommError(r *run, event *parser.CommError) {
	j := &e.job
	if setup, ok := setupTroubles[event.Trouble]; ok {
		t := fromError(parser.Error{Name: setup.title, Text: setup.title, Class: parser.Setup}, "", parser.Tool(event.From))
		t.printed, t.trouble, t.message = true, event.Trouble, event.Text
		e.count(r, t, event.Span, nil)
		return
	}
	if j.troubles[event.Trouble] == nil {
		j.troubles[event.Trouble] = &commTrouble{*event, j.processAt(r.rank, event.Origin)}
	}
	if event.Trouble != parser.Warned && event.Trouble != parser.AdapterEvent {
		j.distributed, j.end(r, event.Span).lostPeer = true, true
		e.takeFailure(r, FailedJob, event.From+" failed: "+event.Text, event.Line)
	}
}
