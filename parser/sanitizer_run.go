package parser

// What a sanitizer says about the run as a whole.

func sanitizerRunRules() []*rule {
	return []*rule{
		opening[bannerLine](anywhere, "COMPUTE-SANITIZER", "CUDA-MEMCHECK"),
		lastResort(opening[toolCommandLine](anywhere, "compute-sanitizer", "cuda-memcheck", "cuda-gdb")),
		opening[errorSummaryLine](anywhere, "ERROR SUMMARY"),
		opening[raceSummaryLine](anywhere, "RACECHECK SUMMARY"),
		opening[leakSummaryLine](nearby, "LEAK SUMMARY"),
		opening[targetLine](anywhere, "Target application"),
		opening[crashedLine](anywhere, "Error: process didn"),
		opening[uncheckedLine](anywhere, "Internal Sanitizer", "Internal Memcheck", "No CUDA-MEMCHECK",
			"Error: No attachable", "Error: Target application", "Error: Device not supported", "Error: Failed to initialize WDDM"),
		opening[refusalLine](nearby, "Internal error", "Could not", "Unable to"),
		opening[driverDetailLine](nearby, "CUDA API"),
		opening[complaintLine](nearby, "Error:", "Warning:"),
	}
}

// ========= COMPUTE-SANITIZER
type bannerLine struct {
	Legacy bool `parser:"('COMPUTE' '-' 'SANITIZER' | @'CUDA' '-' 'MEMCHECK') EOF"`
}

func (s *bannerLine) apply(a *assembler, l *line) {
	// In lower case it is a command or a package.
	if l.raw[l.tokens[l.start].start] != 'C' {
		return
	}
	a.finish()
	a.afterRecord = true
	banner := &Banner{Span: a.here(), Tool: Sanitizer}
	if s.Legacy {
		banner.Tool = CUDAMemcheck
	}
	a.emit(banner)
}

// $ compute-sanitizer --tool racecheck ./app
type toolCommandLine struct {
	Command text `parser:"@(('compute' '-' 'sanitizer' | 'cuda' '-' ('memcheck' | 'gdb')) (?! ')' | ':') ~EOF+)"`
}

func (s *toolCommandLine) apply(a *assembler, l *line) {
	// After a word it is part of a sentence; after a prompt or a directory, a command.
	if !l.marked && (l.start == 0 || l.tokens[l.start-1].symbol < symbolWord) {
		a.notice(ToolCommand, l.text(s.Command))
	}
}

// ERROR SUMMARY: 5 errors
type errorSummaryLine struct {
	Count   number `parser:"'ERROR' 'SUMMARY' ':' @Number ('errors' | 'error')"`
	Omitted bool   `parser:"( ('were' | 'was') @'not' 'printed'"`
	// Valgrind's summary goes on "from 0 contexts".
	Valgrind bool `parser:"| @'from' )?"`
}

func (s *errorSummaryLine) apply(a *assembler, l *line) {
	a.finish()
	if s.Omitted {
		a.emit(&PrintLimit{a.here(), l.int(&s.Count)})
	} else if !s.Valgrind {
		a.emit(&Summary{Span: a.here(), Errors: l.int(&s.Count)})
	}
}

// RACECHECK SUMMARY: 7 hazards displayed (2 errors, 5 warnings)
type raceSummaryLine struct {
	Hazards  number `parser:"'RACECHECK' 'SUMMARY' ':' @Number Word 'displayed'"`
	Errors   number `parser:"( '(' @Number Word"`
	Warnings number `parser:"  ',' @Number )?"`
}

func (s *raceSummaryLine) apply(a *assembler, l *line) {
	a.finish()
	summary := &Summary{Span: a.here(), Racecheck: true, Errors: l.int(&s.Errors), Warnings: l.int(&s.Warnings)}
	if !captured(&s.Errors) {
		summary.Errors = l.int(&s.Hazards)
	}
	a.emit(summary)
}

// LEAK SUMMARY: 4000 bytes leaked in 1 allocations
type leakSummaryLine struct {
	Bytes number `parser:"'LEAK' 'SUMMARY' ':' @Number"`
}

func (*leakSummaryLine) apply(a *assembler, _ *line) { a.endRecord() }

// Target application returned an error
// Target application:     /home/user/app
type targetLine struct {
	Failure text `parser:"  @('Target' 'application' 'returned' 'an' 'error')"`
	Program text `parser:"| 'Target' 'application' ':' @(~EOF+)"`
}

func (s *targetLine) apply(a *assembler, l *line) {
	a.endRecord()
	if s.Failure != nil {
		a.notice(ProgramFailed, l.text(s.Failure))
	} else {
		a.notice(Program, l.text(s.Program))
	}
}

// Error: process didn't terminate successfully
type crashedLine struct {
	Text text `parser:"'Error' ':' @('process' ~'terminate'* 'terminate' 'successfully')"`
}

func (s *crashedLine) apply(a *assembler, l *line) {
	a.endRecord()
	a.notice(ProgramFailed, l.text(s.Text))
}

// Error: No attachable process found. compute-sanitizer timed-out.
type uncheckedLine struct {
	Text text `parser:"@( ( 'Internal' ('Sanitizer' | 'Memcheck') | 'No' 'CUDA' '-' 'MEMCHECK' | 'Error' ':' ('No' 'attachable' | 'Target' 'application' | 'Device' 'not' 'supported' | 'Failed' 'to' 'initialize' 'WDDM') ) ~EOF* )"`
}

func (s *uncheckedLine) apply(a *assembler, l *line) {
	a.endRecord()
	a.notice(NotChecked, l.text(s.Text))
}

// Internal error (20)
// Could not run the application ./app
type refusalLine struct {
	Text text `parser:"@(('Internal' 'error' | 'Could' 'not' | 'Unable' 'to') ~EOF*)"`
}

func (s *refusalLine) apply(a *assembler, l *line) {
	if l.marked {
		a.endRecord()
		a.notice(NotChecked, l.text(s.Text))
	} else {
		a.printedError(l)
	}
}

// CUDA API Error: Copy is larger than memobj size, for destination operand
type driverDetailLine struct {
	Text text `parser:"'CUDA' 'API' ('Error' | 'Warning') ':' @(~EOF+)"`
}

func (s *driverDetailLine) apply(a *assembler, l *line) {
	if !l.marked {
		a.printedError(l)
		return
	}
	a.endRecord()
	a.notice(DriverDetail, l.text(s.Text))
}

// Error: Device not supported. Please refer to the "Supported Devices" section of the sanitizer documentation
type complaintLine struct {
	Severity string `parser:"@('Error' | 'Warning') ':'"`
	Text     text   `parser:"(?! ~('Race' 'reported' | 'hazard' 'detected' | 'Deadlock' 'detected' | 'Cuda' ('API' | 'Driver') 'error' 'detected')* ~EOF) @(~EOF+)"`
}

func (s *complaintLine) apply(a *assembler, l *line) {
	if !l.marked {
		a.printedError(l)
		return
	}
	a.endRecord()
	kind := NotChecked
	if s.Severity == "warning" {
		kind = ToolWarning
	}
	a.notice(kind, l.text(s.Text))
}
