package parser

import "strings"

// The lines under a sanitizer headline.

func sanitizerDetailRules() []*rule {
	return []*rule{
		opening[threadLine](anywhere, "by thread ("),
		opening[deviceFrameLine](anywhere, "Device Frame:"),
		opening[hostFrameLine](anywhere, "Host Frame:"),
		opening[backtraceHeading](anywhere, "Saved host backtrace"),
		opening[nearestLine](nearby, "and is"),
		opening[conflictLine](nearby, "and Read"),
		opening[hazardThreadLine](nearby, "Read Thread", "Write Thread"),
		opening[addressLine](nearby, "Address", "Access", "Barrier"),
		opening[managedLine](nearby, "during"),
		opening[uninitializedLine](nearby, "Uninitialized access"),
		opening[unwrittenLine](nearby, "Not written"),
		opening[locationLine](nearby, "at"),
		opening[moduleLine](nearby, "in"),
	}
}

// detailed returns the open report, for a detail line to add to.
func (a *assembler) detailed() *Report {
	if a.open != Event(&a.report) {
		return nil
	}
	a.extend()
	return &a.report
}

// located is like detailed, for the lines that start a record's details. If
// the open report has no use for one, it belongs to a free-text headline just
// before it, or to a record whose start was cut off.
func (a *assembler) located(l *line, wanted func(*Report) bool) *Report {
	if a.open == Event(&a.report) && wanted(&a.report) {
		return a.detailed()
	}
	if headline, line := a.freeText, a.freeTextLine; headline != "" && a.line-line <= a.reader.attentionSpan() {
		r := a.beginReport(HardwareException)
		r.Reason, r.Line = headline, line
		return r
	}
	if l.marked && !a.afterRecord {
		return a.beginReport(Headless)
	}
	return nil
}

// A location is a place in device code, in any version's order:
//
//	0x00000068 in kernel.cu:6:scale(float *)
//	scale(float *)+0x90 in kernel.cu:6
//	scale():0x160 in kernel.cu:6
//	0x00000028 in scale (kernel.cu:6)
type location struct {
	PC       number    `parser:"( @Number"`
	In       bool      `parser:"  (@'in' | (?= EOF)) )?"`
	Before   *fileLead `parser:"@@?"`
	Function text      `parser:"@(~('+' Number ('in' | '[' | EOF) | ':' Number 'in' | 'in' | '[' Number ('hazards' | 'hazard' | ']' EOF) | '(' ~('.' Word ':' | '(' | ')')+ '.' Word ':' Number ')' EOF)+)?"`
	Offset   number    `parser:"(('+' | ':') @Number)?"`
	After    *fileLine `parser:"( ('in' | '(') @@"`
	Cut      bool      `parser:"| @'in' EOF )?"`
}

func (s *location) unfinished() bool {
	open := 0
	for _, t := range s.Function {
		open += strings.Count(t.Value, "(") + strings.Count(t.Value, "<") - strings.Count(t.Value, ")") - strings.Count(t.Value, ">")
	}
	return s.Cut || s.In && s.Function == nil || open > 0 && !captured(&s.Offset) && s.After == nil
}

// kernel.cu:6: before a function
type fileLead struct {
	File text   `parser:"@(~(':' Number)+)"`
	Line number `parser:"':' @Number ':'"`
}

func (s *location) frame(l *line) Frame {
	frame := Frame{Function: l.text(s.Function)}
	if s.Before != nil {
		frame.File, frame.Line = l.text(s.Before.File), l.int(&s.Before.Line)
	}
	s.After.place(l, &frame)
	return frame
}

// convincing tells a location from a sentence with "at" in it.
func (s *location) convincing() bool { return captured(&s.PC) || captured(&s.Offset) || s.After != nil }

// at scale(float *)+0x110 in late_memcpy.cu:12
type locationLine struct {
	At location `parser:"'at' (?! ':') @@"`
}

func (s *locationLine) unfinished() bool { return s.At.unfinished() }

func (s *locationLine) apply(a *assembler, l *line) {
	if !l.marked && !s.At.convincing() {
		return
	}
	if r := a.located(l, func(r *Report) bool { return len(r.Stack) == 0 && !r.Known && len(r.Host) == 0 }); r != nil {
		r.Stack = append(r.Stack, s.At.frame(l))
	}
}

// by thread (160,0,0) in block (390,0,0)
type threadLine struct {
	Thread dim3 `parser:"'by' 'thread' @@"`
	Block  dim3 `parser:"'in' 'block' @@"`
}

func (s *threadLine) apply(a *assembler, l *line) {
	if r := a.located(l, func(r *Report) bool { return !r.Known && len(r.Host) == 0 }); r != nil {
		r.Position = Position{s.Thread.value(l), s.Block.value(l), true}
	}
}

// Access to 0x7f30d88c3680 is out of bounds
type addressLine struct {
	Address number `parser:"('Address' | ('Access' | 'Barrier') ('at' | 'to')) @Number ('in' 'CTA' ~'is'*)?"`
	Problem text   `parser:"('is' @('out' 'of' 'bounds' | 'misaligned' | ~EOF+))?"`
}

func (s *addressLine) apply(a *assembler, l *line) {
	if a.open != Event(&a.report) && (a.afterRecord || !l.marked) {
		return
	}
	if r := a.located(l, func(*Report) bool { return true }); r != nil && !r.HasAddress {
		r.Address, r.HasAddress, r.Problem = Address(l.number(&s.Address)), true, l.text(s.Problem)
	}
}

// and is 1 bytes after the nearest allocation at 0x7f30d8861c00 of size 400,000 bytes
type nearestLine struct {
	Base number `parser:"'and' 'is' ('inside' | Number 'bytes' ('after' | 'before')) 'the' 'nearest' 'allocation' 'at' @Number"`
	Name text   `parser:"('called' @(~('of' 'size')+))?"`
	Size number `parser:"'of' 'size' @Number 'bytes'"`
}

func (s *nearestLine) apply(a *assembler, l *line) {
	if r := a.detailed(); r != nil && r.Allocation.Base == 0 {
		r.Allocation = Allocation{Address(l.number(&s.Base)), l.number(&s.Size), l.text(s.Name)}
	}
}

// during atomic access to address 0x20be00000
type managedLine struct {
	Access  Access `parser:"'during' (@('read' | 'write' | 'atomic') | Word) 'access'"`
	Address number `parser:"'to' 'address' @Number"`
}

func (s *managedLine) apply(a *assembler, l *line) {
	if r := a.detailed(); r != nil {
		r.Access, r.Address, r.HasAddress = s.Access, Address(l.number(&s.Address)), true
	}
}

// Uninitialized access to 0x7f16f2818d80 on access by cudaMemcpy source
type uninitializedLine struct {
	Address number `parser:"'Uninitialized' 'access' ('at' | 'to' | 'between') @Number"`
}

func (s *uninitializedLine) apply(a *assembler, l *line) {
	if r := a.detailed(); r != nil {
		r.Address, r.HasAddress = Address(l.number(&s.Address)), true
	}
}

// Not written 16 bytes at offset 0x4e20 (0x7f42a280ee20)
type unwrittenLine struct {
	All  bool   `parser:"'Not' 'written' ( @'any' 'memory'"`
	Size number `parser:"                | @Number 'bytes' )"`
}

func (s *unwrittenLine) apply(a *assembler, l *line) {
	if r := a.detailed(); r != nil && s.All {
		r.Size = r.Allocation.Size
	} else if r != nil {
		r.Size += l.number(&s.Size)
	}
}

// and Read access at block_sum(float *)+0x120 in shared_race.cu:15 [15360 hazards]
type conflictLine struct {
	Access  Access   `parser:"'and' @('Read' | 'Write') 'access'"`
	At      location `parser:"'at' @@"`
	Hazards number   `parser:"('[' @Number)?"`
}

func (s *conflictLine) apply(a *assembler, l *line) {
	if r := a.detailed(); r != nil && len(r.Conflicts) < MaxFrames {
		r.Conflicts = append(r.Conflicts, RaceAccess{Access: s.Access, Frame: s.At.frame(l), Hazards: l.int(&s.Hazards)})
	}
}

// Write Thread (64,0,0) at block_sum(float *)+0x140 in shared_race.cu:15
type hazardThreadLine struct {
	Access Access   `parser:"@('Read' | 'Write')"`
	Thread dim3     `parser:"'Thread' @@ ('(' 'block' 'rank' Number ')')?"`
	At     location `parser:"'at' @@"`
}

func (s *hazardThreadLine) apply(a *assembler, l *line) {
	switch r := a.detailed(); {
	case r == nil:
	case !r.Known:
		r.Access, r.Thread, r.Known, r.Stack = s.Access, s.Thread.value(l), true, append(r.Stack[:0], s.At.frame(l))
	case len(r.Conflicts) == 0:
		r.Conflicts = append(r.Conflicts, RaceAccess{Access: s.Access, Frame: s.At.frame(l), Thread: s.Thread.value(l)})
	}
}

// Device Frame: histogram(int *, int)+0x40 in small_faults.cu:15
type deviceFrameLine struct {
	At location `parser:"'Device' 'Frame' ':' @@"`
}

func (s *deviceFrameLine) unfinished() bool { return s.At.unfinished() }

func (s *deviceFrameLine) apply(a *assembler, l *line) {
	r := a.detailed()
	if r == nil || len(r.Host) > 0 {
		return
	}
	frame := s.At.frame(l)
	// cuda-memcheck repeats the kernel after the function: "helper (kernel : 0x60)".
	if strings.HasSuffix(frame.Function, ")") && strings.Contains(frame.Function, " : 0x") {
		frame.Function = withoutLastGroup(frame.Function)
	}
	r.Stack = pushFrame(r.Stack, frame)
}

// Saved host backtrace up to driver entry point at kernel launch time
type backtraceHeading struct {
	Heading bool `parser:"@'Saved' 'host' 'backtrace'"`
}

func (*backtraceHeading) apply(a *assembler, _ *line) { a.freeText = "" }

// A host frame, in any version's order:
//
//	Host Frame:./app (main + 0x28) [0x351d]
//	Host Frame:app.cu:45:main [0xa4e2]
//	Host Frame: main in app.cu:45 [0xa4e2] in app
//	Host Frame: forward in model.py:189
type hostFrameLine struct {
	Before *fileLead `parser:"'Host' 'Frame' ':' @@?"`
	Name   text      `parser:"@(~('in' | '[' Number ']' ('in' | EOF) | '(' Word '+' Number ')')+)?"`
	Symbol text      `parser:"('(' @Word '+' Number ')')?"`
	After  *fileLine `parser:"('in' @@)?"`
	PC     number    `parser:"('[' @Number ']')?"`
	Module text      `parser:"('in' @(~EOF+))?"`
}

func (s *hostFrameLine) unfinished() bool {
	return !captured(&s.PC) && s.Before == nil && s.After == nil && s.Module == nil
}

func (s *hostFrameLine) apply(a *assembler, l *line) {
	stack := a.hostStack()
	if stack == nil {
		return
	}
	frame := Frame{Function: l.text(s.Name), Module: l.text(s.Module)}
	if s.Before != nil {
		frame.File, frame.Line = l.text(s.Before.File), l.int(&s.Before.Line)
	}
	s.After.place(l, &frame)
	if s.Symbol != nil || s.Module == nil && frame.File == "" && isModulePath(frame.Function) {
		frame.Module, frame.Function = frame.Function, l.text(s.Symbol)
	}
	*stack = pushFrame(*stack, frame)
}

func isModulePath(name string) bool {
	return !strings.Contains(name, "::") && (strings.ContainsAny(name, `/\`) || strings.Contains(name, ".so"))
}

func (a *assembler) hostStack() *[]Frame {
	switch a.open {
	case &a.report:
		a.extend()
		return &a.report.Host
	case &a.apiError:
		a.extend()
		return &a.apiError.Host
	}
	return nil
}

// in /usr/lib64/libcuda.so.1, under a host frame; or the wrapped end of a location
type moduleLine struct {
	At     *fileLine `parser:"'in' ( (?= ~(':' Number)+ ':' Number EOF) @@"`
	Module text      `parser:"     | @(~EOF+) )"`
}

func (s *moduleLine) apply(a *assembler, l *line) {
	if l.start > 0 && !isModulePath(l.text(s.Module)) {
		return
	}
	if r := a.detailed(); r != nil && len(r.Host) == 0 && len(r.Stack) > 0 && r.Stack[len(r.Stack)-1].File == "" {
		s.At.place(l, &r.Stack[len(r.Stack)-1])
	}
	if stack := a.hostStack(); stack != nil && len(*stack) > 0 {
		if frame, module := &(*stack)[len(*stack)-1], l.text(s.Module); frame.Module == "" && (l.marked || isModulePath(module)) {
			frame.Module = module
		}
	}
}
