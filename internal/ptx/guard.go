package ptx

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trace-triage/replay/trace"
)

// GuardSize is the size of the parameter that Guard adds: trace.MaxBlockSpans
// pairs of 64-bit numbers, a first block and a count. It is aligned to 8.
const GuardSize = trace.MaxBlockSpans * 16

var (
	comments   = regexp.MustCompile(`(?s)("[^"\n]*")|//[^\n]*|/\*.*?\*/`)
	entryHeads = regexp.MustCompile(`(?:\.(?:visible|weak|extern)\s+)?\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?([^{;]*)([{;])`)
	guardCode  = writeGuardCode()
)

// Guard rewrites a module so that each of the named kernels takes one more
// parameter, which lists the blocks to run. Every other block returns at once.
// The grid is launched whole, so blockIdx and gridDim, and the coordinates that
// tools report, stay what they were.
//
// Other kernels are left out where that is safe, since compiling them takes time.
func Guard(module string, kernels []string) (string, error) {
	rest := comments.ReplaceAllString(module, "$1")
	hasDebugInfo := strings.Contains(rest, ".debug_info") // which refers to every kernel's labels
	missing := slices.Clone(kernels)
	var guarded strings.Builder
	for {
		at := entryHeads.FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		head := entryHeads.FindStringSubmatch(rest[at[0]:at[1]])
		name, params, directives, isDefinition := head[1], strings.TrimSpace(head[2]), head[3], head[4] == "{"
		guarded.WriteString(rest[:at[0]])
		rest = rest[at[1]:]
		switch {
		case slices.Contains(kernels, name):
			if params != "" {
				params += ",\n"
			}
			fmt.Fprintf(&guarded, ".visible .entry %s(\n%s.param .align 8 .b8 trace_triage_blocks[%d]\n)%s%s", name, params, GuardSize, directives, head[4])
			if isDefinition {
				guarded.WriteString(guardCode)
				missing = slices.DeleteFunc(missing, func(kernel string) bool { return kernel == name })
			}
		case hasDebugInfo:
			guarded.WriteString(head[0])
		case isDefinition:
			rest = afterBody(rest)
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("%w: the PTX does not define %s", ErrNone, missing[0])
	}
	return guarded.String() + rest, nil
}

// afterBody skips to the end of a block that is already open.
func afterBody(text string) string {
	depth := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return text[i+1:]
			}
		}
	}
	return ""
}

func writeGuardCode() string {
	var code strings.Builder
	code.WriteString(`
{
.reg .b32 %guard_r<5>;
.reg .b64 %guard_index, %guard_first, %guard_count;
.reg .pred %guard_chosen;
mov.u32 %guard_r0, %ctaid.x;
mov.u32 %guard_r1, %ctaid.y;
mov.u32 %guard_r2, %ctaid.z;
mov.u32 %guard_r3, %nctaid.x;
mov.u32 %guard_r4, %nctaid.y;
mad.lo.u32 %guard_r1, %guard_r2, %guard_r4, %guard_r1;
cvt.u64.u32 %guard_index, %guard_r0;
mad.wide.u32 %guard_index, %guard_r1, %guard_r3, %guard_index;
mov.pred %guard_chosen, 0;
`)
	for at := 0; at < GuardSize; at += 16 {
		fmt.Fprintf(&code, `ld.param.u64 %%guard_first, [trace_triage_blocks+%d];
ld.param.u64 %%guard_count, [trace_triage_blocks+%d];
sub.u64 %%guard_first, %%guard_index, %%guard_first;
setp.lt.or.u64 %%guard_chosen, %%guard_first, %%guard_count, %%guard_chosen;
`, at, at+8)
	}
	code.WriteString("@!%guard_chosen ret;\n}\n")
	return code.String()
}

// GuardArgument returns the value of the added parameter for a launch. Without
// chosen blocks it lets every block run.
func GuardArgument(launch *trace.KernelLaunch) []byte {
	spans := launch.Blocks
	if len(spans) == 0 {
		spans = []trace.BlockSpan{{Count: launch.Grid.Count()}}
	}
	argument := make([]byte, GuardSize)
	for i, span := range spans {
		binary.LittleEndian.PutUint64(argument[16*i:], uint64(span.First))
		binary.LittleEndian.PutUint64(argument[16*i+8:], uint64(span.Count))
	}
	return argument
}

// GuardedModules lists the launched kernels of each module that must be guarded.
// One launch with chosen blocks decides that for its whole module, so that the
// module's kernels still share its variables.
func GuardedModules(t *trace.Trace) map[trace.ModuleID][]string {
	launched, guarded := map[trace.KernelID]bool{}, map[trace.ModuleID][]string{}
	for i := range t.Ops {
		if launch := t.Ops[i].Launch; launch != nil {
			launched[launch.Kernel] = true
			if len(launch.Blocks) > 0 {
				guarded[t.Kernels[launch.Kernel].Module] = nil
			}
		}
	}
	for id := range launched {
		kernel := t.Kernels[id]
		if names, ok := guarded[kernel.Module]; ok {
			guarded[kernel.Module] = append(names, kernel.Name)
		}
	}
	for _, names := range guarded {
		slices.Sort(names)
	}
	return guarded
}

// Kernels lists the kernels of a module.
func Kernels(module string) []string {
	var names []string
	for _, head := range entryHeads.FindAllStringSubmatch(comments.ReplaceAllString(module, "$1"), -1) {
		names = append(names, head[1])
	}
	return names
}
