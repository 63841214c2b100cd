package parser

import (
	"strconv"
	"strings"
	"time"
)

// What torch.distributed prints when ranks wait for each other in vain: its NCCL watchdog, Gloo, and its store.
var c10dDialect = dialect{
	opening[collectiveTimeoutLine](anywhere, "WorkNCCL("),
	opening[wrappedTimeoutLine](anywhere, "collective operation timeout:"),
	opening[dumpSignalLine](anywhere, "Received a dump signal", "Received a global dump"),
	opening[stuckWatchdogLine](anywhere, "watchdog got stuck"),
	opening[awaitedRankLine](anywhere, "retrieving ncclUniqueId"),
	opening[monitoredBarrierLine](anywhere, "failed to pass monitoredBarrier"),
	opening[glooTimeoutLine](anywhere, "Timed out waiting"),
	opening[rendezvousTimeoutLine](anywhere, "waiting for clients", "RendezvousTimeoutError"),
	opening[lostPeerLine](anywhere, "Connection closed by peer", "Connection reset by peer", "failed to recv, got",
		"RendezvousConnectionError", "client socket has timed out", "communicator was aborted"),
}

// [Rank 3] or [PG ID 0 PG GUID 0(default_pg) Rank 3]
var watchdogTag = decorate("[", "", `\[(?:PG [^\[\]]* )?Rank (?P<rank>(?P<groupRank>\d+))\]:?`)

// beforeWatchdogTag is how C++ starts the line where the watchdog's exception has ended the process.
var beforeWatchdogTag = decorate("w", "", `what\(\): +(?P<text>\[(?:PG [^\[\]]* )?Rank \d)`).with("Rank ")

// inSubgroup says that the line's rank in its process group is not its rank in the job.
func (l *line) inSubgroup() bool {
	if strings.Contains(l.raw, "PG GUID") && !strings.Contains(l.raw, "default_pg") {
		return true
	}
	return l.has(groupRankField) && l.field(groupRankField) != l.rankNumber()
}

// addWatchdogRank reads the watchdog's tag where it was not taken for one: behind an exception's name or an unknown prefix.
func (l *line) addWatchdogRank(span *Span) {
	if rank, found := l.numberAfter("Rank"); found && !span.JobRank {
		span.Rank = strconv.Itoa(rank)
	}
}

// [Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=41, OpType=ALLREDUCE, NumelIn=64, NumelOut=64,
// Timeout(ms)=600000) ran for 600020 milliseconds before timing out.
type collectiveTimeoutLine struct {
	Sequence  number `parser:"'WorkNCCL' '(' ('SeqNum' '=' @Number ',')?"`
	Operation text   `parser:"'OpType' '=' @Word"`
	Elements  number `parser:"(',' 'NumelIn' '=' @Number)?"`
	Limit     number `parser:"(~('Timeout' '(')* 'Timeout' '(' 'ms' ')' '=' @Number)?"`
	Ran       bool   `parser:"(')' @('ran' | 'timed'))?"`
}

func (s *collectiveTimeoutLine) apply(a *assembler, l *line) {
	if !s.Ran && !strings.Contains(l.raw, "operation timeout") {
		return // debugging output names collectives too
	}
	wait := &Wait{
		Span: a.here(), From: "PyTorch", Operation: strings.TrimPrefix(l.text(s.Operation), "_"), Sequence: l.int(&s.Sequence),
		Elements: l.int(&s.Elements), Limit: duration(l.number(&s.Limit), time.Millisecond), Subgroup: l.inSubgroup(),
	}
	if start := a.reader.wrappedTimeout; start.Line > 0 && start.Line == a.line-1 {
		wait.Span, wait.Subgroup = start.Span, start.Subgroup
	}
	l.addWatchdogRank(&wait.Span)
	a.emit(wait)
}

// The start of that line, which has the rank, where a terminal has put the collective on the next.
type wrappedTimeoutLine struct {
	Start syntax `parser:"'collective' 'operation' 'timeout' ':' EOF"`
}

func (*wrappedTimeoutLine) apply(a *assembler, l *line) {
	a.reader.wrappedTimeout = Wait{Span: a.here(), Subgroup: l.inSubgroup()}
	l.addWatchdogRank(&a.reader.wrappedTimeout.Span)
}

// duration saturates at about 30 years.
func duration(n uint64, unit time.Duration) time.Duration {
	return time.Duration(min(n, uint64(1e18/unit))) * unit
}

// Received a dump signal due to a collective timeout from rank 7 and ... Last enqueued NCCL work: 77, last completed NCCL work: 76.
type dumpSignalLine struct {
	Start     syntax `parser:"'Received' 'a' 'global'? 'dump' 'signal' ~('enqueued' 'NCCL')*"`
	Enqueued  number `parser:"'enqueued' 'NCCL' 'work' ':' '-'? @Number ','"`
	None      bool   `parser:"'last' 'completed' 'NCCL' 'work' ':' @'-'?"`
	Completed number `parser:"@Number"`
}

func (s *dumpSignalLine) apply(a *assembler, l *line) {
	idle := l.number(&s.Enqueued) == l.number(&s.Completed) && !strings.Contains(l.raw, "this local rank")
	a.emit(&Wait{Span: a.here(), From: "PyTorch", Idle: idle && !s.None})
}

// ProcessGroupNCCL's watchdog got stuck for 480 seconds without making progress in monitoring enqueued collectives.
type stuckWatchdogLine struct {
	Seconds number `parser:"'watchdog' 'got' 'stuck' 'for' @Number"`
}

func (s *stuckWatchdogLine) apply(a *assembler, l *line) {
	a.emit(&Wait{Span: a.here(), From: "PyTorch", Limit: duration(l.number(&s.Seconds), time.Second)})
}

// [3] is setting up NCCL communicator and retrieving ncclUniqueId from [0] via c10d key-value store by key '0', but ...
type awaitedRankLine struct {
	Rank number `parser:"'retrieving' 'ncclUniqueId' 'from' '[' @Number ']'"`
	Rest text   `parser:"@(~EOF+)?"`
}

func (s *awaitedRankLine) apply(a *assembler, l *line) {
	if rest := l.text(s.Rest); !containsAny(rest, "imeout", "timed out") {
		a.commError("PyTorch", PeerGone, "the store's connection was lost")
		return
	}
	wait := &Wait{Span: a.here(), From: "PyTorch", Operation: "the set-up of NCCL"}
	// Both numbers count within a process group, which is the whole job's if the first is the line's rank.
	if own, found := l.numberAfter("["); found && strconv.Itoa(own) == a.rank {
		wait.Awaited = []string{strconv.Itoa(l.int(&s.Rank))}
	}
	a.emit(wait)
}

// [Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 2000 ms
type monitoredBarrierLine struct {
	Limit number `parser:"'failed' 'to' 'pass' 'monitoredBarrier' 'in' @Number"`
}

func (s *monitoredBarrierLine) apply(a *assembler, l *line) {
	wait := &Wait{Span: a.here(), From: "PyTorch", Operation: "monitored_barrier", Limit: duration(l.number(&s.Limit), time.Millisecond)}
	for _, rank := range l.numbersBefore() {
		wait.Awaited = append(wait.Awaited, strconv.Itoa(rank))
	}
	a.emit(wait)
}

// [gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 1800000ms for recv operation to complete
type glooTimeoutLine struct {
	Limit text `parser:"'Timed' 'out' 'waiting' @Word 'for' ('recv' | 'send') 'operation'"`
}

func (s *glooTimeoutLine) apply(a *assembler, l *line) {
	limit, _ := time.ParseDuration(l.text(s.Limit)) // zero is unknown
	a.emit(&Wait{Span: a.here(), From: "Gloo", Limit: limit})
}

// torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 7/8 clients joined.
type rendezvousTimeoutLine struct {
	Joined text `parser:"'waiting' 'for' 'clients' '.' @(Number '/' Number) 'clients' 'joined' | 'RendezvousTimeoutError' (EOF | ':')"`
}

func (s *rendezvousTimeoutLine) apply(a *assembler, l *line) {
	operation := "the rendezvous"
	if s.Joined != nil {
		operation += ", which " + strings.Replace(l.text(s.Joined), "/", " of ", 1) + " had joined"
	}
	a.emit(&Wait{Span: a.here(), From: "PyTorch", Operation: operation})
}

// RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.3]:4012
type lostPeerLine struct {
	Text  text   `parser:"@( ('Connection' ('closed' | 'reset') 'by' 'peer' | 'failed' 'to' 'recv' ',' 'got'"`
	Store syntax `parser:"  | 'RendezvousConnectionError' | 'client' 'socket' 'has' 'timed' | 'communicator' 'was' 'aborted') ~EOF* )"`
}

func (s *lostPeerLine) apply(a *assembler, l *line) {
	switch text := l.text(s.Text); {
	case strings.HasPrefix(text, "communicator"):
		a.printedError(l) // it goes on to say why
		a.commError("NCCL", PeerGone, "NCCL "+text)
	case strings.Contains(l.raw, "gloo"):
		a.commError("Gloo", PeerGone, text)
	case strings.HasPrefix(text, "client") && strings.Contains(l.raw, "Error"):
		a.commError("PyTorch", Unreachable, "The "+text)
	case containsAny(l.raw, "DistNetworkError", "RendezvousConnectionError:"): // any program's connections get reset
		a.commError("PyTorch", PeerGone, text)
	default:
		a.printedError(l)
	}
}
