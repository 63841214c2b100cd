package parser

import (
	"regexp"
	"strings"
)

// Signs that the program failed on the host, after which no summary makes a run clean.
var crashDialect = dialect{
	lastResort(opening[hostAssertLine](anywhere, "Assertion `", "Assertion '")),
	opening[otherSuiteLine](anywhere, "FAILED (failures", "FAILED (errors",
		"test result: FAILED", "Status: FAILURE", "Some tests did not pass",
		"--- FAIL:", "test cases:", "failure is detected", "failures are detected"),
	opening[abandonedRunLine](anywhere, "KeyboardInterrupt", "_pytest.outcomes.Exit", "INTERNALERROR>", "no tests ran in", "ERROR: usage:",
		"ERROR: file or directory not found", "ERROR: not found:", "ERROR: Job failed", "ERROR: AddressSanitizer", "Out of bounds values"),
	opening[missingToolLine](anywhere, "compute-sanitizer: ", "cuda-memcheck: ", "compute-sanitizer': ", "compute-sanitizer’: "),
	opening[exitStatusLine](anywhere, "Process completed with exit", "Job failed: exit", "exited with code", "exited with status", "make: ***",
		"exited on signal", "Fatal Python error", "panicked at", "Bus error", "Floating point exception", "build stopped:", "ERROR: LoadError"),
	opening[crashLine](anywhere, "Segmentation fault", "core dumped", "terminate called", "non-zero exit code",
		"called MPI_Abort", "MPI_ABORT was invoked", "srun: error:"),
	opening[shellLine](anywhere, "sh: line ", "bash: line ", "slurm_script: line "),
	lastResort(opening[unstartedLine](anywhere, "command not found", "can't open file")),
}

// app: main.cu:40: int main(): Assertion `ok' failed.
type hostAssertLine struct {
	Text text `parser:"@('Assertion' (?! ':') Punct ~(Punct 'failed')+ Punct 'failed')"`
}

func (s *hostAssertLine) apply(a *assembler, l *line) {
	// A struct tag cannot spell either quote.
	if text := l.text(s.Text); containsAny(text, "' failed", "` failed") {
		a.notice(ProgramFailed, text)
	}
}

// Segmentation fault (core dumped)
type crashLine struct {
	Text     text   `parser:"@('Segmentation' 'fault' | 'core' 'dumped' | 'terminate' 'called'"`
	Launcher syntax `parser:"| 'non' '-' 'zero' 'exit' 'code' | 'srun' ':' 'error' | 'called' 'MPI_Abort' | 'MPI_ABORT' 'was' 'invoked')"`
}

func (s *crashLine) apply(a *assembler, l *line) {
	text := l.text(s.Text)
	if containsAny(l.raw, "'thrust::", "'rmm::", "cuda_error") { // The exception's type says that the next line's words are CUDA's.
		a.unknownAt = a.line
	}
	a.emit(&Notice{Span: a.here(), Kind: ProgramFailed, Text: text, Segfault: strings.HasSuffix(text, "fault")})
}

// job.sh: line 12:  4411 Killed                  python eval.py
type shellLine struct {
	Script syntax `parser:"('sh' | 'bash' | 'slurm_script') ':' 'line' Number ':' Number"`
	Text   text   `parser:"(?! 'Segmentation') @((Word | Error) ~EOF*)"`
}

func (s *shellLine) apply(a *assembler, l *line) {
	a.notice(ProgramFailed, strings.Join(strings.Fields(l.text(s.Text)), " "))
}

// run.sh: line 3: pytest: command not found
// python: can't open file 'eval.py': [Errno 2] No such file or directory
type unstartedLine struct {
	Text text `parser:"@('command' 'not' 'found' | 'can' Punct Word 'open' 'file' ~'Errno'+ 'Errno')"`
}

// A library may try a command through a shell, and do without it. Only a script's own step counts.
func (*unstartedLine) apply(a *assembler, l *line) {
	if containsAny(l.raw, ".sh: line ", "slurm_script: line ", "[Errno ") {
		a.notice(ProgramFailed, strings.TrimSpace(l.raw[l.body:]))
	}
}

// The verdict of a test runner that has no dialect of its own.
type otherSuiteLine struct {
	Unittest text   `parser:"@( ( 'FAILED' '(' ('failures' | 'errors') '='"`
	Cargo    syntax `parser:"   | 'test' 'result' ':' 'FAILED'"`
	Doctest  syntax `parser:"   | 'Status' ':' 'FAILURE' '!'"`
	Julia    syntax `parser:"   | 'Some' 'tests' 'did' 'not' 'pass'"`
	Go       syntax `parser:"   | '-' '-' '-' 'FAIL' ':'"`
	Catch2   syntax `parser:"   | 'test' 'cases' ':' ~(Number 'failed')* Number 'failed' (?! 'as')"`
	Boost    syntax `parser:"   | ('failure' 'is' | 'failures' 'are') 'detected' 'in' 'the' 'test' ) ~EOF* )"`
}

func (s *otherSuiteLine) apply(a *assembler, l *line) {
	if text := l.text(s.Unittest); !strings.Contains(text, " 0 failed") {
		a.notice(ProgramFailed, text)
	}
}

// Runs that pytest or GitLab gave up, and checks on the host that failed.
type abandonedRunLine struct {
	Text   text   `parser:"@( 'KeyboardInterrupt' (?= '!' | EOF) | '_pytest' '.' 'outcomes' '.' 'Exit' | 'INTERNALERROR' | 'no' 'tests' 'ran'"`
	Errors syntax `parser:" | 'ERROR' ':' ('usage' | 'file' 'or' | 'not' 'found' | 'AddressSanitizer' | 'Job' 'failed' (?! ':' 'exit')) ~EOF*"`
	NCCL   syntax `parser:" | 'Out' 'of' 'bounds' 'values' ':' Number 'FAILED' )"`
}

func (s *abandonedRunLine) apply(a *assembler, l *line) { a.notice(ProgramFailed, l.text(s.Text)) }

// /bin/sh: 1: compute-sanitizer: not found
type missingToolLine struct {
	Text   text   `parser:"@( ('compute' '-' Word | 'cuda' '-' 'memcheck') ~':'? ':'"`
	Reason syntax `parser:"   ('command'? 'not' 'found' | 'No' 'such' 'file' ~EOF* | 'Permission' 'denied') )"`
}

func (s *missingToolLine) apply(a *assembler, l *line) {
	a.emit(&Notice{Span: a.here(), Kind: NotChecked, Text: l.text(s.Text), Obstacle: NoTool})
}

// smallStatus leaves out 124 and more, which stand for a time-out, a missing program or a signal.
var smallStatus = regexp.MustCompile(`(code|status|Error) \d\d?$`)

// What shells, build tools, CI systems and other languages say of a process that failed.
type exitStatusLine struct {
	Text     text   `parser:"@( ( 'Process' 'completed' 'with' 'exit' 'code' | 'Job' 'failed' ':' 'exit' 'code'"`
	Launcher syntax `parser:"   | 'exited' ('with' ('code' | 'status') | 'on' 'signal') ) Number"`
	Build    syntax `parser:" | ( 'make' ':' '*' '*' '*' | 'build' 'stopped' ':'"`
	Language syntax `parser:"   | 'Fatal' 'Python' 'error' | 'panicked' 'at' | 'ERROR' ':' 'LoadError' ) ~Error* (?! Error)"`
	Signal   syntax `parser:" | 'Bus' 'error' (?! ':') | 'Floating' 'point' 'exception' (?= EOF | '(') )"`
}

func (s *exitStatusLine) apply(a *assembler, l *line) {
	if strings.Contains(l.raw, "panicked at") { // Rust's message is on the next line.
		a.siteAbove = siteAbove{l.site(), a.line}
	}
	if text := l.text(s.Text); !strings.HasSuffix(text, "code 0") && !strings.HasSuffix(text, "status 0") {
		a.emit(&Notice{Span: a.here(), Kind: ProgramFailed, Text: text, Returned: smallStatus.MatchString(text)})
	}
}
