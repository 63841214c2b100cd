// Package watch runs a program once under the flight recorder, and reports when a process of it faults or stalls.
package watch

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"trace-triage/internal/host/process"
	"trace-triage/internal/program/coredump"
	"trace-triage/internal/program/flight"
	"trace-triage/internal/program/recording"
)

const (
	pollInterval = 200 * time.Millisecond
	// dumpGrace is how long after a process's error its core dump may take to appear, and dumpLimit to be whole.
	dumpGrace, dumpLimit = 2 * time.Second, time.Minute
	// afterlife is how long the ring of an ended process is kept. A launcher ends within that after a rank has died.
	afterlife = time.Minute
	// teardown is how long a killed process may take to give back the GPU, after it has closed its other files.
	teardown = 10 * time.Second
)

// Options say what to watch.
type Options struct {
	// Program's Withheld is the signal that asks for a report.
	Program process.Spec
	// Timeout, unless zero, is the time without GPU work after which there is a report.
	Timeout time.Duration
	// Dump asks for a core dump with such a report, and with one on request. The driver then ends the process's GPU work.
	Dump bool
	// Out, unless empty, is the folder that keeps core dumps. It exists.
	Out string
	// Deliver is given each report as it is made.
	Deliver func(*Report)
	Notef   func(format string, args ...any)
}

// A subject is a process of the program that has used the GPU.
type subject struct {
	flight.Status
	ring *flight.Ring // nil for one that only left a core dump

	faulted, ended time.Time // when that was first seen
	dumpSize       int64     // at the last look
	reported       bool      // its fault, or the dump that ended its work
	asked          bool      // for a dump
	late           bool      // its fault is one that a wait can miss
}

type watcher struct {
	Options
	listener *flight.Listener
	dumps    coredump.Folder // empty if the driver is not asked for any
	noDumps  string          // why it is not
	subjects []*subject
	// reportedIDs keeps a dump that came late from passing for that of another process.
	reportedIDs map[int]bool
	// untold is a process that has ended without the error of its fault, which it would have got with dumps off.
	untold int

	progressed time.Time
	stalled    bool // that has been reported
}

// Run runs the program to its end. Once that has started, nothing that goes wrong here disturbs it.
func Run(ctx context.Context, o Options) (process.Outcome, error) {
	ctx = context.WithoutCancel(ctx) // An interrupt is the program's.
	listener, err := flight.Listen()
	if err != nil {
		return process.Outcome{}, fmt.Errorf("cannot watch: %w", err)
	}
	defer listener.Close()
	w := &watcher{Options: o, listener: listener, reportedIDs: map[int]bool{}}
	if w.Program.Env, err = recording.WatchEnvironment(listener.Name); err != nil {
		return process.Outcome{}, err
	}
	if w.prepareDumps(); w.dumps != "" {
		defer os.RemoveAll(string(w.dumps)) //nolint:errcheck // a temporary folder
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, o.Program.Withheld)
	defer signal.Stop(requests)
	program, err := process.Accompany(w.Program)
	if err != nil {
		return process.Outcome{}, err
	}
	defer program.Release()

	for poll := time.Tick(pollInterval); ; {
		select {
		case <-poll:
			w.look(ctx, false)
			if w.Timeout > 0 && !w.stalled && len(w.live()) > 0 && time.Since(w.progressed) > w.Timeout {
				w.stalled = true
				w.reportOnLive(ctx, Stalled)
			}
		case <-requests:
			w.look(ctx, false)
			w.reportOnLive(ctx, Requested)
		case <-program.Changed:
			if outcome, ended := program.Ended(); ended {
				w.look(ctx, true)
				w.reportOnEnd(outcome)
				if w.untold != 0 && !outcome.Failed() {
					w.Notef("the exit status is 1, not 0: process %d ended before the driver told it of its fault", w.untold)
					outcome.Status = 1
				}
				return outcome, nil
			}
		}
	}
}

// look reads each process's status, and reports the faults whose core dumps are whole, or will not come.
func (w *watcher) look(ctx context.Context, last bool) {
	for _, ring := range w.listener.Accept() {
		w.subjects = append(w.subjects, &subject{ring: ring})
	}
	for _, s := range w.subjects {
		w.refresh(s)
	}
	dumps := w.dumps.ByProcess()
	for id := range dumps {
		if !w.reportedIDs[id] && !slices.ContainsFunc(w.subjects, func(s *subject) bool { return s.PID == id }) {
			w.subjects = append(w.subjects, &subject{Status: flight.Status{PID: id}})
		}
	}
	for _, s := range w.subjects {
		dump := dumps[s.PID]
		if s.reported || s.Error == "" && dump == "" {
			continue
		}
		if s.faulted.IsZero() {
			s.faulted = time.Now()
		}
		if last || s.Ended || w.hasAllOfDump(s, dump) {
			w.reportOnDump(ctx, s, dump)
		}
	}
	for _, s := range w.subjects {
		if s.late && s.Error == "" && (s.Ended || last) {
			w.untold = s.PID
		}
	}
	w.subjects = slices.DeleteFunc(w.subjects, func(s *subject) bool {
		done := s.Ended && (s.reported || s.Exited && s.Rank == "" || time.Since(s.ended) > afterlife)
		if done {
			s.ring.Close()
		}
		return done
	})
}

func (w *watcher) refresh(s *subject) {
	if s.ring == nil || s.Ended {
		return
	}
	before := s.Status
	if s.Status = s.ring.Status(); s.Calls != before.Calls {
		w.progressed, w.stalled = time.Now(), false
	}
	if s.Trouble != before.Trouble {
		w.Notef("the launches of process %d are not watched: %s", s.PID, s.Trouble)
	}
	if s.Ended {
		s.ended = time.Now()
	}
}

// live lists the processes that use the GPU, and have not faulted.
func (w *watcher) live() []*subject {
	return slices.DeleteFunc(slices.Clone(w.subjects), func(s *subject) bool {
		return s.Ended || s.reported || s.Calls == 0 || !s.faulted.IsZero()
	})
}

// reportOnEnd tells what the processes were doing, if the program was killed or a job of several ranks has failed.
func (w *watcher) reportOnEnd(outcome process.Outcome) {
	const lastSignal = 64
	sig := syscall.Signal(outcome.Status - 128) // A shell passes it on as a status too.
	polite := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE, syscall.SIGTERM}
	killed := sig > 0 && sig <= lastSignal && !slices.Contains(polite, sig)
	for _, s := range w.subjects {
		switch {
		case s.reported || s.Calls == 0:
		case killed && s.Ended && !s.Exited && time.Since(s.ended) < teardown:
			w.Deliver(w.newReport(s, Killed).onEnd(fmt.Sprintf("the program was killed by signal %d (%v)", sig, sig)))
		case outcome.Failed() && s.Rank != "" && s.Ended && !s.Exited:
			w.Deliver(w.newReport(s, Ended).onEnd(fmt.Sprintf("this rank vanished as after a signal, the program ended with %v", outcome)))
		case outcome.Failed() && s.Collectives > 0:
			w.Deliver(w.newReport(s, Ended).onEnd(fmt.Sprintf("the program ended with %v", outcome)))
		}
	}
}
