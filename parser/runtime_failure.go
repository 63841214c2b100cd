package parser

// Signs that the program failed on the host, after which no summary makes a run clean.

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

// 2 FAILED TESTS
type failedTestsLine struct {
	Failed bool `parser:"@'FAILED' ('TEST' | 'TESTS') EOF"`
}

// apply takes GoogleTest's last line, which it prints only after a failure. cuda-memcheck does not mention exit codes.
func (*failedTestsLine) apply(a *assembler, l *line) {
	if l.start == 1 && l.numbers[1] > 0 {
		a.notice(ProgramFailed, "a test failed")
	}
}

// Segmentation fault (core dumped)
type crashLine struct {
	Text text `parser:"@('Segmentation' 'fault' | 'core' 'dumped' | 'terminate' 'called' | 'non' '-' 'zero' 'exit' 'code' | 'srun' ':' 'error')"`
}

func (s *crashLine) apply(a *assembler, l *line) { a.notice(ProgramFailed, l.text(s.Text)) }
