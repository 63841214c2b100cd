package cause

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"trace-triage/parser"
)

// Findings in device code, from sanitizer reports, asserts and exceptions.

// A recentReport is the last report and its finding. In a flood the next differs only in its numbers.
type recentReport struct {
	report parser.Report
	assert parser.Assert
	tally  *tally
	of     parser.Event
}

func (e *evidence) takeReport(r *run, report *parser.Report) {
	if r.poisoned && report.Class == parser.Leak {
		e.echo(r, Message{Error: "leak", Reason: "memory cannot be freed after the fault"}, report.Span)
		return
	}
	sample, recent := sampleOf(report.Position, report.Address), &e.recent
	if recent.of == parser.Event(report) && sameSite(&recent.report, report) {
		e.recount(r, recent.tally, sample)
	} else {
		e.program.takeStack(report.Host)
		recent.tally, recent.of = e.count(r, e.fromReport(report), report.Span, sample), report
		stack, host := recent.report.Stack[:0], recent.report.Host[:0]
		recent.report = *report
		recent.report.Stack, recent.report.Host = append(stack, report.Stack...), append(host, report.Host...)
	}
	if t := recent.tally; t != nil {
		for _, conflict := range report.Conflicts {
			t.hazards += conflict.Hazards
		}
		if t.Count > 1 && (t.Kind == Leak || t.Kind == UnusedMemory) {
			t.Size += report.Size
		}
	}
}

func sameSite(a, b *parser.Report) bool {
	return a.Class == b.Class && a.Class != parser.Race && a.Access == b.Access && a.Problem == b.Problem && a.Reason == b.Reason &&
		slices.Equal(a.Stack, b.Stack) && slices.Equal(a.Host, b.Host)
}

func (e *evidence) fromReport(report *parser.Report) *tally {
	t := &tally{class: report.Class, problem: report.Problem, warning: report.Warning}
	t.Kind, t.Tool = classify(report)
	t.Access, t.Space, t.Size, t.Error = report.Access, report.Space, report.Size, report.Reason
	switch report.Class {
	case parser.Leak, parser.UnusedMemory, parser.UninitializedCopy:
	case parser.ManagedFault:
		t.OnDevice = strings.HasPrefix(report.Reason, "GPU")
	default:
		t.OnDevice = true
		t.partial = report.Class == parser.Headless || len(report.Stack) == 0 || report.Class == parser.InvalidAccess && !report.HasAddress
	}
	if report.Class == parser.HardwareException && t.Kind != Assert && t.Kind != Trap && t.Kind != StackOverflow {
		t.precision = imprecise
	}
	if report.HasAddress {
		t.Address = new(report.Address)
	}
	if report.Allocation.Base != 0 {
		t.Allocation = new(report.Allocation)
		t.Allocation.Name = clip(t.Allocation.Name)
	}
	for _, other := range report.Conflicts {
		t.Conflicts = append(t.Conflicts, Conflict{other.Access, other.Frame.File, other.Frame.Line})
	}
	t.place(report.Position)
	e.locate(t, report.Stack)
	t.Caller = e.userFrame(report.Host, t.Kernel)
	return t
}

func classify(report *parser.Report) (kind Kind, tool string) {
	switch report.Class {
	case parser.InvalidAccess, parser.Headless:
		if strings.Contains(report.Problem, "misaligned") {
			return Misaligned, "memcheck"
		} else if report.Class == parser.Headless && report.Problem == "" {
			return Other, ""
		}
		return InvalidAddress, "memcheck"
	case parser.HeapError:
		return BadFree, "memcheck"
	case parser.UseAfterFree:
		return UseAfterFree, "memcheck"
	case parser.UseBeforeAlloc, parser.ManagedFault:
		return InvalidAddress, "memcheck"
	case parser.Leak:
		return Leak, "memcheck"
	case parser.Race, parser.ClusterAccess:
		return Race, "racecheck"
	case parser.Deadlock:
		return Barrier, "racecheck"
	case parser.UninitializedRead, parser.UninitializedCopy:
		return Uninitialized, "initcheck"
	case parser.UnusedMemory:
		return UnusedMemory, "initcheck"
	case parser.BarrierError:
		return Barrier, "synccheck"
	}
	return kindOfException(report.Reason), "memcheck"
}

// kindOfException reads the name that the hardware, a tool or the driver gives an exception.
func kindOfException(name string) Kind {
	name = strings.ToLower(strings.ReplaceAll(name, "-", " "))
	for _, row := range []struct {
		kind  Kind
		signs []string
	}{
		{Assert, []string{"assert"}},
		{StackOverflow, []string{"stack overflow"}},
		{IllegalInstruction, []string{"illegal instruction", "invalid pc", "misaligned pc", "pc overflow", "register", "illegal opcode"}},
		{Misaligned, []string{"misaligned"}},
		{Trap, []string{"trap", "breakpoint"}},
		{Barrier, []string{"barrier"}},
		{Leak, []string{"leak"}},
		{InvalidAddress, []string{"address", "mmu", "out of bounds", "memory access", "not present", "tensor memory", "illegal access", "shared memory"}},
	} {
		if containsAny(name, row.signs...) {
			return row.kind
		}
	}
	return Other
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (t *tally) place(at parser.Position) {
	if at.Known {
		t.Thread, t.Block = new(at.Thread), new(at.Block)
	}
}

func (e *evidence) takeAssert(r *run, assert *parser.Assert) {
	sample, recent := sampleOf(assert.Position, 0), &e.recent
	if recent.of == parser.Event(assert) && recent.assert.Frame == assert.Frame && recent.assert.Expression == assert.Expression {
		e.recount(r, recent.tally, sample)
		return
	}
	t := &tally{Finding: Finding{Kind: Assert, OnDevice: true, Assertion: assert.Expression}}
	frame := assert.Frame
	if frame.Line == 0 {
		frame.File = ""
	}
	t.place(assert.Position)
	e.locate(t, []parser.Frame{frame})
	t.partial = assert.Expression == ""
	recent.tally, recent.of, recent.assert = e.count(r, t, assert.Span, sample), assert, *assert
}

func (e *evidence) fromException(exception *parser.Exception) *tally {
	t := e.fromHalt(kindOfException(exception.Name), &exception.Halt, exception.Trigger)
	t.Tool, t.Error = string(exception.Tool), exception.Name
	if exception.Space != "" {
		t.Space, t.Address = exception.Space, new(exception.Address)
	}
	switch scope, _, _ := strings.Cut(exception.Name, " "); {
	case exception.Autostep || scope == "Lane" || t.Kind == Assert:
	case scope == "Device" || scope == "Cluster" || exception.Name == "Warp Shared Memory Issue":
		t.precision = imprecise
	case len(exception.Trigger) == 0 || exception.Trigger[0].File == "":
		t.precision = stopFrame
	default:
		t.precision = warpOnly
	}
	return t
}

// fromHalt trusts the instruction that triggered an exception over the stop
// frame, which can be lines later and even in another inlined function.
func (e *evidence) fromHalt(kind Kind, halt *parser.Halt, trigger []parser.Frame) *tally {
	t := &tally{Finding: Finding{Kind: kind, OnDevice: true, Tool: string(parser.Debugger)}, partial: true}
	stack := slices.DeleteFunc(slices.Clone(halt.Stack), func(frame parser.Frame) bool { return frame.Module != "" })
	var stop parser.Frame
	if len(stack) > 0 {
		stop = stack[0]
	}
	if len(trigger) > 0 {
		stack = append(slices.Clone(trigger), stack[min(1, len(stack)):]...)
		first := &stack[0]
		if first.Function == "" {
			first.Function = stop.Function
		}
		if first.File == "" || baseName(first.File) == baseName(stop.File) {
			first.File, first.Line = stop.File, cmp.Or(first.Line, stop.Line) // the stop frame has the directory
		}
	}
	if halt.Kernel != "" && (len(stack) == 0 || e.names.bare(stack[len(stack)-1].Function) != e.names.bare(halt.Kernel)) {
		stack = append(stack, parser.Frame{Function: halt.Kernel})
	}
	t.place(halt.Position)
	e.locate(t, stack)
	if t.File == stop.File && t.Line == stop.Line {
		t.Source = halt.Source
	} else if t.File == stop.File {
		t.stopLine = stop.Line
	}
	if null := nullArgument.FindStringSubmatch(halt.Arguments); null != nil {
		t.nullArgument = clip(null[1])
	}
	if halt.Launch != (parser.Launch{}) {
		t.GridDim, t.BlockDim = new(halt.Launch.Grid), new(halt.Launch.Block)
	}
	return t
}

var nullArgument = regexp.MustCompile(`(\w+)=0x0\b`)

func (e *evidence) takeStop(r *run, stop *parser.Stop) {
	if isTrap(stop) {
		e.count(r, e.fromHalt(Trap, &stop.Halt, nil), stop.Span, sampleOf(stop.Position, 0))
		return
	}
	if stop.Reason == parser.StopSignal && stop.Signal != "SIGINT" && stop.Signal != "SIGTRAP" && !strings.HasPrefix(stop.Signal, "SIGUSR") {
		r.failed = true
		e.failures = remember(e.failures, stop.Signal)
	}
	e.session.takeStop(stop)
}

// isTrap knows __trap() by how cuda-gdb reports it: as SIGTRAP with a device focus.
func isTrap(stop *parser.Stop) bool { return stop.Signal == "SIGTRAP" && stop.Known }

// preview returns the finding that an unfinished event would be, if any.
func (e *evidence) preview(event parser.Event) (t *tally) {
	switch event := event.(type) {
	case *parser.Report:
		if !event.HasAddress && event.Class == parser.InvalidAccess {
			return nil // the address line decides the kind
		}
		t = e.fromReport(event)
	case *parser.Exception:
		t = e.fromException(event)
	default:
		return nil
	}
	t.Title, t.LogLine = t.title(), event.Where().Line
	return t
}
