package flight

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"time"
	"unsafe"

	"trace-triage/internal/failure/sticky"
	"trace-triage/internal/gpu/signature"
	"trace-triage/internal/program/recording"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// A Listener receives the rings of a program's processes.
type Listener struct {
	// Name is what the library needs to find it.
	Name   string
	socket int
}

// Close makes later processes go unwatched.
func (l *Listener) Close() { closeSocket(l.socket) }

// A Ring is the memory of one process. It stays readable after the process has ended.
type Ring struct {
	memory     *os.File
	connection int
}

// Close gives the memory back, once the process has ended too.
func (r *Ring) Close() {
	closeSocket(r.connection)
	_ = r.memory.Close() // It is on no disk.
}

// NoteDumpRequested tells the process that its next core dump is no assert's. See cuda/watch/lost_error.cc.
func (r *Ring) NoteDumpRequested() { r.setFlag(unsafe.Offsetof(header{}.DumpRequested)) }

// NoteDumpTaken tells the process that it has had a core dump, before that is moved.
func (r *Ring) NoteDumpTaken() { r.setFlag(unsafe.Offsetof(header{}.DumpTaken)) }

func (r *Ring) setFlag(offset uintptr) {
	_, _ = r.memory.WriteAt([]byte{1}, int64(offset)) // That page of the memory is in use, so this cannot fail.
}

// A Status is what can be known of a process without reading its ring.
type Status struct {
	PID  int
	Rank string
	// Calls counts those that it has made, and Collectives those of the whole job that it has entered.
	Calls, Collectives uint64
	// Error is the first sticky one that it got, by the driver's name.
	Error string
	// Ended says that it is gone, and Exited that it went in good order.
	Ended, Exited bool
	// Trouble says why its ring is not kept up.
	Trouble string
}

// Status is cheap enough to poll.
func (r *Ring) Status() Status {
	ended := isClosedByPeer(r.connection) // This comes first, so that the header of an ended process is its last.
	h, _ := readTable[header](r.memory, 0, 1)
	status := h[0].status()
	status.Ended = ended
	return status
}

func (h *header) status() Status {
	status := Status{PID: int(h.PID), Rank: text(h.Rank[:]), Calls: h.Calls, Collectives: h.Collectives, Exited: h.Exited != 0}
	if i := slices.IndexFunc(sticky.Errors, func(e sticky.Error) bool { return uint64(e.Code) == h.Error }); i >= 0 {
		status.Error = "CUDA_ERROR_" + sticky.Errors[i].Driver
	}
	status.Trouble = text(h.Trouble[:])
	return status
}

func text(field []byte) string {
	content, _, _ := bytes.Cut(field, []byte{0})
	return string(content)
}

func readTable[T any](memory io.ReaderAt, at int64, count uint64) ([]T, error) {
	table := make([]T, count)
	return table, binary.Read(io.NewSectionReader(memory, at, factsAt), binary.LittleEndian, table)
}

// A Snapshot is a ring's content at one moment. The zero value holds nothing.
type Snapshot struct {
	Status
	// Time is that of the error, or else of the last call. NoticedAt is where the program got the error.
	Time      time.Time
	NoticedAt *parser.Frame
	// JobCollective is the last one of the whole job that the process entered, however long ago.
	JobCollective *Collective
	// Incomplete says that some allocations or nodes did not fit.
	Incomplete bool

	names  *trace.Trace // has the kernels and the sites
	calls  []call       // in order
	nodes  map[uint64][]entry
	blocks index

	signatures map[trace.KernelID][]signature.Param
}

// A call is an entry of the ring.
type call struct {
	entry
	// finished says that the host has waited for it with success, so it has ended without a fault.
	finished bool
	// record is the call that a wait for an event waits for, if the ring still has it.
	record *call
}

// Snapshot reads the ring. Of a process that goes on meanwhile, it leaves out the calls that were overwritten.
func (r *Ring) Snapshot() (*Snapshot, error) { return readSnapshot(r.memory) }

func readSnapshot(memory io.ReaderAt) (*Snapshot, error) {
	headers, headerErr := readTable[header](memory, 0, 1)
	h := headers[0]
	calls, callsErr := readTable[entry](memory, callsAt, min(h.Calls+1, maxCalls))
	nodes, nodesErr := readTable[entry](memory, nodesAt, min(h.Nodes, maxNodes))
	blocks, blocksErr := readTable[block](memory, blocksAt, min(h.Blocks, maxBlocks))
	names, namesErr := recording.ReadDeclarations(io.NewSectionReader(memory, factsAt, int64(min(h.Facts, maxFacts))))
	if err := errors.Join(headerErr, callsErr, nodesErr, blocksErr, namesErr); err != nil {
		return nil, err
	}
	s := &Snapshot{Status: h.status(), Incomplete: h.Lost > 0, names: names, nodes: map[uint64][]entry{}, blocks: newIndex(blocks)}
	s.signatures = map[trace.KernelID][]signature.Param{}
	latest := h.ErrorTime
	if h.Collective.Number > 0 {
		s.JobCollective = s.collective(&h.Collective)
	}
	for _, e := range calls {
		if e.Number > 0 && e.Number <= h.Calls && e.State != refused {
			s.calls, latest = append(s.calls, call{entry: e}), max(latest, e.Time)
		}
	}
	slices.SortFunc(s.calls, func(a, b call) int { return cmp.Compare(a.Number, b.Number) })
	slices.SortStableFunc(nodes, func(a, b entry) int { return cmp.Compare(a.Time, b.Time) })
	for _, node := range nodes {
		s.nodes[node.Number] = append(s.nodes[node.Number], node)
	}
	if s.NoticedAt = s.frame(h.ErrorAt); latest > 0 {
		s.Time = time.Unix(0, latest)
	}
	s.markFinished()
	return s, nil
}

func (s *Snapshot) frame(where uint64) *parser.Frame {
	return recording.CallerFrame(s.names, &trace.Op{Site: trace.SiteID(where)})
}

// A queue is a stream of one context.
type queue struct{ context, stream uint64 }

func (e *entry) queue() queue { return queue{e.Context, e.Stream} }

func (e *entry) name() string { return text(e.Words[:]) }

// markFinished goes back from each wait that has succeeded, through streams and events.
func (s *Snapshot) markFinished() {
	records := map[uint64]*call{}
	for i := range s.calls {
		if c := &s.calls[i]; c.Kind == recordEvent {
			records[c.Subject] = c
		} else if c.Kind == waitEvent || c.Kind == syncEvent {
			c.record = records[c.Subject]
		}
	}
	doneQueues, doneContexts := map[queue]bool{}, map[uint64]bool{}
	for i := range slices.Backward(s.calls) {
		c := &s.calls[i]
		waited := c.State == returned && (c.Kind == syncStream || c.Kind == syncEvent || c.Kind == syncDevice)
		if waited && c.Kind == syncDevice {
			doneContexts[c.Context] = true
		} else if waited && c.Kind == syncStream || c.finished {
			doneQueues[c.queue()] = true
		}
		c.finished = waited || c.Kind != syncEvent && (doneQueues[c.queue()] || doneContexts[c.Context])
		if c.finished && c.record != nil {
			c.record.finished = true
		}
	}
}
