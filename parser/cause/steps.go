package cause

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"trace-triage/parser"
)

// A program is the best guess at the command that made the log.
type program struct {
	argv  []string
	trust trust
	tool  string // the sanitizer's --tool, where a shell echoed it
}

type trust int

const (
	seenInStack trust = iota + 1
	namedByTool
	echoedByShell
)

func (p *program) suggest(level trust, argv ...string) {
	if level > p.trust && len(argv) > 0 {
		p.argv, p.trust = argv, level
	}
}

func (p *program) takeStack(stack []parser.Frame) {
	if p.trust != 0 {
		return
	}
	for _, frame := range slices.Backward(stack) {
		if frame.Function == "<module>" && isUserPython(frame) {
			p.suggest(seenInStack, "python", clip(frame.File))
		} else if frame.Function == "main" && frame.Module != "" && !libraryModule.MatchString(baseName(frame.Module)) {
			path := clip(frame.Module)
			if path == baseName(path) {
				path = "./" + path
			}
			p.suggest(seenInStack, path)
		}
	}
}

// takeCommand reads a tool's command line. Quotes and the like are the shell's business, so it stops at them.
func (p *program) takeCommand(command string) {
	words := strings.Fields(strings.Replace(command, "--tool=", "--tool ", 1))[1:]
	if at := slices.Index(words, "--tool"); at >= 0 && at+1 < len(words) && blindSpots[words[at+1]] != "" {
		p.tool = words[at+1]
	}
	start := slices.IndexFunc(words, func(word string) bool { return hasAnyPrefix(word, "./", "python", "julia") })
	if start < 0 || start > 0 && hasAnyPrefix(words[start-1], "--log-file", "--save") {
		return
	}
	words = words[start:]
	if end := slices.IndexFunc(words, func(word string) bool { return !plainWord.MatchString(word) }); end >= 0 {
		words = words[:end]
	}
	p.suggest(echoedByShell, words...)
}

// plainWord matches what neither a shell nor cuda-gdb can take for more than a name.
var plainWord = regexp.MustCompile(`^[\w./=+,@-]+$`)

// command puts the program after a tool's words, quoted for a shell.
func (e *evidence) command(words ...string) string {
	argv := e.options.Command
	if len(argv) == 0 {
		argv = e.program.argv
	}
	if len(argv) == 0 {
		argv = []string{"PROGRAM"}
	}
	return shellescape.QuoteCommand(slices.Concat(words, argv))
}

func (e *evidence) tryEveryTool() Step {
	return Step{"run it under each tool that can find more", e.command("trace-triage", "run", "--")}
}

func (e *evidence) faultSteps(t *tally) (steps []Step) {
	switch {
	case t.Kind == Hardware:
		return []Step{{"check the card's health", "nvidia-smi -q -d ECC,ROW_REMAPPER,TEMPERATURE"}, {"collect a report for the vendor", "sudo nvidia-bug-report.sh"}}
	case t.errorKind == parser.Setup:
		return []Step{{"see the GPU, its driver and its free memory", "nvidia-smi --query-gpu=name,compute_cap,driver_version,memory.free --format=csv"}}
	case t.Kind == APIError:
		return []Step{e.debuggerStep("stop at the failing call", "set cuda api_failures stop", "run", "backtrace")}
	case t.Tool == toolDriver:
		return e.echoSteps()
	case !t.OnDevice:
		return nil
	}
	if t.Tool == string(parser.Coredump) && len(e.cores) > 0 {
		steps = append(steps, Step{"read the line and the thread from the core file", shellescape.QuoteCommand([]string{"trace-triage", e.cores[0]})})
	} else if t.File == "" && t.Kernel != "" && !t.inClosedLibrary() {
		steps = append(steps, Step{Why: "add -lineinfo to the nvcc flags and run it again, to get the line"})
	} else if (t.inHeaders || t.inClosedLibrary()) && t.Caller != nil && t.Caller.File == "" {
		steps = append(steps, Step{Why: "build the host code with -g and run it again, to get the line of your own call"})
	}
	if t.Address == nil && isMemoryFault(t.Kind) && plainWord.MatchString(t.Kernel) {
		steps = append(steps, Step{"get the address and the exact thread", e.command("compute-sanitizer", "--kernel-name", "kns="+t.Kernel)})
	}
	steps = append(steps, Step{"shrink it to a small program", e.command("trace-triage", "minimize", "--")})
	if breakpoint := t.breakpoint(); breakpoint != "" {
		steps = append(steps, e.debuggerStep("stop in that thread (build with -G)", "set breakpoint pending on", breakpoint, "run"))
	}
	return steps
}

func (e *evidence) debuggerStep(why string, commands ...string) Step {
	words := []string{"cuda-gdb"}
	for _, command := range commands {
		words = append(words, "-ex", command)
	}
	return Step{why, e.command(append(words, "--args")...)}
}

func (t *tally) breakpoint() string {
	place := t.site()
	if t.Thread == nil || t.precision != exact || t.launcher || t.inClosedLibrary() || !plainWord.MatchString(strings.Replace(place, ":", "", 1)) {
		return ""
	}
	var conditions []string
	for i, index := range []*parser.Dim3{t.Block, t.Thread} {
		highest := []parser.Dim3{t.high.Block, t.high.Thread}[i]
		for axis, name := range axisNames {
			if axis == 0 || highest[axis] > 0 {
				conditions = append(conditions, fmt.Sprintf("%s.%s == %d", []string{"blockIdx", "threadIdx"}[i], name, index[axis]))
			}
		}
	}
	return "break " + place + " if " + strings.Join(conditions, " && ")
}

// lightCoreDump leaves out device memory, so that the dump takes a moment and a few megabytes.
const lightCoreDump = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 CUDA_COREDUMP_SHOW_PROGRESS=1 " +
	"CUDA_COREDUMP_GENERATION_FLAGS=skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory "

func (e *evidence) echoSteps() []Step {
	return []Step{
		{"name the kernel at full speed, with a lightweight GPU core dump", lightCoreDump + e.command() + " 2>&1 | trace-triage"},
		{"or find the line and the address under the sanitizer", e.command("trace-triage", "run", "--")},
	}
}

func (e *evidence) uncheckedSteps() []Step {
	if containsAny(strings.Join(e.unchecked, " "), "attachable", "before first instrumented") {
		return []Step{{"follow child processes, and wait for a slow start", e.command("compute-sanitizer", "--target-processes", "all", "--launch-timeout", "0")}}
	}
	return []Step{{"check the driver and the tools", "trace-triage doctor"}}
}
