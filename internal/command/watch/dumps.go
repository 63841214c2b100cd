package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"trace-triage/internal/program/coredump"
	"trace-triage/internal/program/recording"
	"trace-triage/parser/cause"
)

// prepareDumps sends core dumps to a local folder, since the driver also makes its pipes there.
func (w *watcher) prepareDumps() {
	switch {
	case os.Getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "0":
		w.noDumps = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION is 0"
		return
	case os.Getenv("CUDA_COREDUMP_FILE") != "" && !recording.IsWatched():
		w.noDumps = "CUDA_COREDUMP_FILE is set, and your own dumps are left alone"
		return
	}
	dir, err := os.MkdirTemp("", "trace-triage-watch-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		w.noDumps = err.Error()
		return
	}
	w.dumps = coredump.Folder(dir)
	w.Program.Env = slices.Concat(w.Program.Env, w.dumps.Environment(true, w.Dump), recording.WatchedDumps(w.dumps.Stem()))
}

// hasAllOfDump reports whether there is no more to wait for, from a live process that has faulted.
func (w *watcher) hasAllOfDump(s *subject, dump string) bool {
	info, err := os.Stat(dump)
	if err != nil {
		return time.Since(s.faulted) > dumpGrace
	}
	grew := info.Size() != s.dumpSize
	s.dumpSize = info.Size()
	return !grew && w.dumps.Written([]int{s.PID}) == len(w.dumps.Dumps()) || time.Since(s.faulted) > dumpLimit
}

func (w *watcher) describe(ctx context.Context, dump string) (coredump.Description, error) {
	if dump == "" {
		return "", errors.New(cmp.Or(w.noDumps, "the driver wrote none, as happens under a profiler or MPS"))
	}
	return coredump.Describe(ctx, dump)
}

// reportOnDump reports the fault that an error or a dump tells of. The ring is read first, since the program may go on.
func (w *watcher) reportOnDump(ctx context.Context, s *subject, dump string) {
	r := w.newReport(s, Faulted)
	description, unread := w.describe(ctx, dump)
	found := description.Fault("", nil).Cause
	s.reported, w.reportedIDs[s.PID] = true, true
	if found == nil && s.asked && dump != "" {
		return // It is the late answer to a request, which has ended the process's GPU work.
	}
	s.late = s.ring != nil && found != nil && isLate(found)
	r.onFault(found, unread)
	if s.ring == nil && r.kind == cause.Assert {
		r.Caveats = append(r.Caveats, "After such a dump the driver gives the program no error. Do not trust its later results.")
	}
	if dump != "" {
		w.keepDump(s, r, dump)
	}
	w.Deliver(r)
}

// keepDump moves a dump to the output folder, or else out of the folder that is removed at the end.
func (w *watcher) keepDump(s *subject, r *Report, dump string) {
	if s.ring != nil {
		s.ring.NoteDumpTaken()
	}
	defer os.Remove(dump) //nolint:errcheck // Its folder goes at the end.
	kept, err := os.CreateTemp(w.Out, r.Name()+".*.core")
	if err == nil {
		if err = errors.Join(copyFile(kept, dump), kept.Close()); err != nil {
			err = errors.Join(err, os.Remove(kept.Name()))
		}
	}
	if err != nil {
		r.Caveats = append(r.Caveats, fmt.Sprintf("The core dump was not kept: %v.", err))
		return
	}
	r.Core = kept.Name()
	r.NextSteps = append(r.NextSteps, coredump.OpenStep(r.Core))
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	_, err = io.Copy(to, file)
	return err
}

// reportOnLive reports on each process that is using the GPU.
func (w *watcher) reportOnLive(ctx context.Context, reason Reason) {
	live := w.live()
	if len(live) == 0 {
		w.Notef("there is nothing to report: no process of the program is using the GPU")
		return
	}
	var reports []*Report
	for _, s := range live {
		reports = append(reports, w.newReport(s, reason))
	}
	if w.Dump && w.dumps != "" {
		w.requestDumps(ctx, live)
	}
	for i, s := range live {
		if w.Dump {
			w.reportOnRequestedDump(ctx, s, reports[i])
			continue
		}
		r := reports[i].onLive(reports[i].runningByRing())
		if r.Caveats = append(r.Caveats, "The program goes on."); !r.knowsRunning {
			r.NextSteps = append(r.NextSteps, cause.Step{Why: "add --dump to see which kernels run, and where; that ends the program's GPU work"})
		}
		w.Deliver(r)
	}
}

func (w *watcher) reportOnRequestedDump(ctx context.Context, s *subject, r *Report) {
	dump := w.dumps.ByProcess()[s.PID]
	switch description, unread := w.describe(ctx, dump); {
	case description.Fault("", nil).Cause != nil:
		return // The next look reports that.
	case unread == nil:
		r.onLive(description.Running(), true)
	default:
		r.onLive(r.runningByRing())
		r.Caveats = append(r.Caveats, fmt.Sprintf("No core dump was read, which would show the running kernels: %v.", unread))
	}
	if dump != "" {
		s.reported, w.reportedIDs[s.PID] = true, true // The errors that follow are the dump's doing.
		r.Caveats = append(r.Caveats, "Taking the core dump has ended this process's GPU work.")
		w.keepDump(s, r, dump)
	}
	w.Deliver(r)
}

// requestDumps waits until they are written, or until one of the processes has ended and never will.
func (w *watcher) requestDumps(ctx context.Context, asked []*subject) {
	ctx, cancel := context.WithTimeout(ctx, dumpLimit)
	var ids []int
	for _, s := range asked {
		ids, s.asked = append(ids, s.PID), true
		s.ring.NoteDumpRequested()
	}
	go func() {
		defer cancel()
		_ = w.dumps.RequestOnly(ctx, ids) // Each report says whether it has a dump.
	}()
	for ctx.Err() == nil && !slices.ContainsFunc(asked, func(s *subject) bool { return s.ring.Status().Ended }) {
		time.Sleep(pollInterval / 4)
	}
	cancel()
}
