package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
	"github.com/spf13/pflag"

	"trace-triage/internal/coredump"
	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/parser/cause"
)

func triageCommand() command {
	return command{
		summary: "Name the earliest causal fault in CUDA logs.",
		usage:   []string{"[flags] [LOG...]"},
		examples: []string{
			"compute-sanitizer ./app 2>&1 | trace-triage",
			"trace-triage --source src memcheck.log racecheck.log",
			"trace-triage --baseline known.json --format sarif rank*.log",
		},
		declare: func(flags *pflag.FlagSet) action {
			out := declareReportFlags(flags)
			return func(ctx context.Context, call *invocation) (exitStatus, error) {
				logs := slices.Concat(call.operands, call.program)
				if len(logs) == 0 && process.IsTerminal(call.stdin) {
					return exitTrouble, triageCommand().writeHelp(call.stderr, flags)
				}
				if err := out.prepare(call); err != nil {
					return exitTrouble, err
				}
				signal.Ignore(syscall.SIGPIPE) // so that a closed output is an error with a message
				d, err := diagnoseLogs(ctx, call, logs)
				if err != nil {
					return exitTrouble, err
				}
				return out.answer(call, d)
			}
		},
	}
}

// announceEvery is how often a log that has not ended is checked for its first fault.
const announceEvery = 200 * time.Millisecond

// diagnoseLogs reads the logs to their end or, on an interrupt, answers for what it has.
func diagnoseLogs(ctx context.Context, call *invocation, logs []string) (*cause.Diagnosis, error) {
	if len(logs) == 0 {
		logs = []string{"-"}
	}
	// A mistyped name should not wait for the logs before it.
	live := false
	for _, name := range logs {
		info, err := os.Stat(name)
		if name != "-" && err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", report.TerminalSafe(name), errors.Unwrap(err))
		}
		live = live || name == "-" || !info.Mode().IsRegular()
	}
	analyzer := cause.NewAnalyzer(cause.Options{})
	done := make(chan error, 1)
	go func() { done <- readLogs(ctx, call, analyzer, logs) }()
	ticker := time.NewTicker(announceEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return analyzer.Diagnosis(), err
		case <-ctx.Done():
			return interrupted(analyzer.Diagnosis()), nil
		case <-ticker.C:
			if first := analyzer.Earliest(); live && first != nil {
				call.notef("first fault, at log line %d: %s", first.LogLine, report.Headline(first))
				live = false
			}
		}
	}
}

func interrupted(d *cause.Diagnosis) *cause.Diagnosis {
	if d.Verdict == cause.Clean {
		d.Verdict, d.Summary = cause.Inconclusive, "no errors so far"
	}
	d.Caveats = append(d.Caveats, "Reading was interrupted, so this covers only the start of the input.")
	return d
}

func readLogs(ctx context.Context, call *invocation, analyzer *cause.Analyzer, logs []string) error {
	for _, name := range logs {
		if err := readLog(ctx, call, analyzer, name); err != nil {
			return err
		}
	}
	return nil
}

func readLog(ctx context.Context, call *invocation, analyzer *cause.Analyzer, name string) error {
	if name == "-" {
		return copyText(analyzer.Input(""), call.stdin, "standard input")
	}
	log, err := openLog(ctx, call, name)
	if err != nil {
		return err
	}
	return errors.Join(copyText(analyzer.Input(name), log, report.TerminalSafe(name)), log.Close())
}

// openLog opens an operand as the text to diagnose.
func openLog(ctx context.Context, call *invocation, name string) (io.ReadCloser, error) {
	if coredump.IsCore(name) {
		call.notef("reading the GPU core dump %s through cuda-gdb", report.TerminalSafe(name))
		description, err := coredump.Describe(ctx, name)
		return io.NopCloser(strings.NewReader(string(description))), err
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory: name the logs in it, or use show or replay for a trace", report.TerminalSafe(name))
	}
	return os.Open(name)
}

// copyText copies a log and ends it, unless its first bytes show that it is not text.
func copyText(to io.WriteCloser, from io.Reader, name string) error {
	buffer := make([]byte, 128<<10)
	n, err := io.ReadAtLeast(from, buffer, 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if err := checkText(buffer[:n], name); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(to, io.MultiReader(bytes.NewReader(buffer[:n]), struct{ io.Reader }{from}), buffer); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return to.Close()
}

var unpackers = map[string]string{".gz": "zcat", ".bz2": "bzcat", ".xz": "xzcat", ".zst": "zstdcat", ".zip": "unzip -p"}

func checkText(head []byte, name string) error {
	head = head[:min(len(head), 512)]
	kind := mimetype.Detect(head)
	if unpacker, ok := unpackers[kind.Extension()]; ok {
		return fmt.Errorf("%s is compressed: try %s FILE | trace-triage", name, unpacker)
	}
	// Progress bars and colours are enough to make a log "not text" by its type alone.
	// So is the odd NUL that a program printed.
	nuls := bytes.Count(head, []byte{0})
	if strings.HasPrefix(kind.String(), "text/") || nuls == 0 && kind.Extension() == "" || nuls <= len(head)/32 && utf8.Valid(head) {
		return nil
	}
	return fmt.Errorf("%s is not text (%s): a log is UTF-8, or UTF-16 with a byte order mark", name, kind)
}
