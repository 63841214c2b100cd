package recording

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"trace-triage/internal/program/userline"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// maxDebugInfo is the size of DWARF past which lines are not worth the wait.
const maxDebugInfo = 64 << 20

// A frame is an address in one of the program's files, as that file was linked.
type frame struct {
	file    string
	address uint64
}

// A place is what is known of a frame.
type place struct {
	function string
	line     string // FILE:LINE
}

var (
	// nvcc puts the wrapper of a template's stub in the kernel's namespace.
	runtimeFrame = regexp.MustCompile(`::__wrapper__device_stub|^(libcudart|__cudart|(__wrapper)?__device_stub|__cudaLaunch|` +
		`cuda((Graph)?Launch|Malloc|Free|HostAlloc|Memcpy|Memset|(Device|Stream|Event)Synchronize|EventRecord|StreamWaitEvent))`)
	startupFrame = regexp.MustCompile(`^(libc\.so|libc-|_start$)`)
)

// nameSites describes each stack, from the caller of the CUDA runtime outwards.
func nameSites(stacks map[trace.SiteID][]frame) map[trace.SiteID]trace.Site {
	wanted := map[string][]uint64{}
	for _, stack := range stacks {
		for _, f := range stack {
			wanted[f.file] = append(wanted[f.file], f.address)
		}
	}
	places := map[string]map[uint64]place{}
	var reading sync.WaitGroup // A framework's libraries have very many symbols.
	for file, addresses := range wanted {
		slices.Sort(addresses)
		found := map[uint64]place{}
		places[file] = found
		reading.Go(func() { maps.Copy(found, placesIn(file, slices.Compact(addresses))) })
	}
	reading.Wait()
	sites := map[trace.SiteID]trace.Site{}
	for id, stack := range stacks {
		var names []string
		for _, f := range stack {
			p, file := places[f.file][f.address], filepath.Base(f.file)
			switch {
			case runtimeFrame.MatchString(p.function) || runtimeFrame.MatchString(file):
				names = nil
			case startupFrame.MatchString(p.function) || startupFrame.MatchString(file):
			case p.function == "":
				names = append(names, fmt.Sprintf("%s+%#x", file, f.address))
			default:
				names = append(names, fmt.Sprintf("%s (%s)", p.function, cmp.Or(p.line, file)))
			}
		}
		if len(names) > 0 {
			sites[id] = trace.Site{ID: id, Frames: names}
		}
	}
	return sites
}

// Caller returns where the host issued an operation: the user's line of Python, or the first frame that names a
// function, or else the first. It passes over the stub through which nvcc launches a kernel, which has the kernel's own name.
func Caller(t *trace.Trace, op *trace.Op) string {
	if line, ok := userline.Of(t.Sites[op.Site]); ok {
		return line.String()
	}
	frames := t.Sites[op.Site].Frames
	for _, frame := range frames {
		// A trace stores a frame as nameSites spells it.
		function, _, named := strings.Cut(frame, " (")
		if named && (op.Launch == nil || parser.BareName(function) != parser.BareName(t.Kernels[op.Launch.Kernel].Name)) {
			return frame
		}
	}
	return strings.Join(frames[:min(len(frames), 1)], "")
}

var namedFrame = regexp.MustCompile(`^(.*) \((?:(.*):(\d+)|.*)\)$`)

// CallerFrame is [Caller] in parts. It is nil where nothing is known.
func CallerFrame(t *trace.Trace, op *trace.Op) *parser.Frame {
	if line, ok := userline.Of(t.Sites[op.Site]); ok {
		return userline.FrameOf(line.Frame)
	}
	caller := Caller(t, op)
	if parts := namedFrame.FindStringSubmatch(caller); parts != nil {
		line, _ := strconv.Atoi(parts[3]) // Without one it is zero.
		return &parser.Frame{Function: parts[1], File: parts[2], Line: line}
	} else if caller != "" {
		return &parser.Frame{Function: caller}
	}
	return nil
}

// placesIn looks up sorted addresses. A file that is gone or stripped names none.
func placesIn(path string, addresses []uint64) map[uint64]place {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close() //nolint:errcheck // only read
	symbols, err := file.Symbols()
	if err != nil {
		symbols, _ = file.DynamicSymbols()
	}
	var debug *dwarf.Data
	if section := file.Section(".debug_info"); section != nil && section.Size <= maxDebugInfo {
		debug, _ = file.DWARF()
	}
	places := map[uint64]place{}
	for _, symbol := range symbols {
		i, _ := slices.BinarySearch(addresses, symbol.Value)
		for ; elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && i < len(addresses) && addresses[i] < symbol.Value+symbol.Size; i++ {
			function := demangle.Filter(symbol.Name, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams, demangle.NoClones)
			places[addresses[i]] = place{function, lineAt(debug, addresses[i])}
		}
	}
	return places
}

func lineAt(debug *dwarf.Data, address uint64) string {
	if debug == nil {
		return ""
	}
	unit, err := debug.Reader().SeekPC(address)
	if err != nil {
		return ""
	}
	lines, err := debug.LineReader(unit)
	if err != nil || lines == nil {
		return ""
	}
	// A unit's sequences need not be in order, which SeekPC assumes.
	for previous, entry := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); lines.Next(&entry) == nil; previous = entry {
		if !previous.EndSequence && previous.File != nil && previous.Address <= address && address < entry.Address {
			return fmt.Sprintf("%s:%d", filepath.Base(previous.File.Name), previous.Line)
		}
	}
	return ""
}
