package flight

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/gpu/signature"
	"trace-triage/internal/program/recording"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// A Launch is one of a kernel, in a stream or as a node of a graph.
type Launch struct {
	Kernel string    `json:"kernel"`
	Grid   trace.Dim `json:"grid"`
	Block  trace.Dim `json:"block"`
	Time   time.Time `json:"time"`
	// Caller is the line that launched it, or that was captured as its node.
	Caller *parser.Frame `json:"caller,omitempty"`
	// InGraph says that it is a node, of a graph that was launched at GraphCaller.
	InGraph     bool          `json:"in_graph,omitempty"`
	GraphCaller *parser.Frame `json:"graph_caller,omitempty"`
	// Arguments are missing where the program has changed those of the graph's nodes.
	Arguments []Argument `json:"arguments,omitempty"`
}

// An Argument is a kernel's parameter, or a word in one that points into memory.
type Argument struct {
	Position int `json:"position"` // from 1
	// Within is set for a word of a structure, and is its offset. Such a word may be padding that nothing reads.
	Within *int     `json:"within,omitempty"`
	Value  string   `json:"value"`
	Target *Pointee `json:"points_to,omitempty"`
}

// IsDangling reports whether the argument as a whole points to memory that the driver had taken back.
func (a Argument) IsDangling() bool {
	return a.Within == nil && a.Target != nil && a.Target.Released != nil
}

// A Suspect is a launch that may have faulted, or may be running.
type Suspect struct {
	snapshot *Snapshot
	launch   *entry
	// issues are the calls that ran it: itself, or the launches of its graph.
	issues []*call
}

// Unfinished lists the launches that were not seen to end, in order: those of a kernel, or of all for an empty name.
// A graph's node stands once.
func (s *Snapshot) Unfinished(kernel string) []Suspect {
	return s.suspects(kernel, func(c *call) bool { return c.finished })
}

// Issued is like [Snapshot.Unfinished], with those that have ended.
func (s *Snapshot) Issued(kernel string) []Suspect {
	return s.suspects(kernel, func(*call) bool { return false })
}

func (s *Snapshot) suspects(kernel string, cleared func(*call) bool) (all []Suspect) {
	matches := map[uint64]bool{}
	wanted := func(e *entry) bool {
		if _, known := matches[e.Subject]; !known {
			matches[e.Subject] = kernel == "" || s.kernelName(e) == kernel
		}
		return matches[e.Subject]
	}
	graphs := map[uint64][]*call{}
	for i := range s.calls {
		if c := &s.calls[i]; c.Kind == graphCall && !cleared(c) {
			graphs[c.Subject] = append(graphs[c.Subject], c)
		}
	}
	for i := range s.calls {
		switch c := &s.calls[i]; {
		case cleared(c):
		case c.Kind == launchCall && wanted(&c.entry):
			all = append(all, Suspect{s, &c.entry, []*call{c}})
		case c.Kind == graphCall && graphs[c.Subject][0] == c:
			for n := range s.nodes[c.Subject] {
				if node := &s.nodes[c.Subject][n]; wanted(node) {
					all = append(all, Suspect{s, node, graphs[c.Subject]})
				}
			}
		}
	}
	return all
}

func (s *Snapshot) kernelName(e *entry) string {
	return parser.BareName(s.names.Kernels[trace.KernelID(e.Subject)].Name)
}

func dim(sizes [3]uint32) trace.Dim { return trace.Dim{int(sizes[0]), int(sizes[1]), int(sizes[2])} }

// HasShape reports whether it has this grid and this block.
func (u Suspect) HasShape(grid, block trace.Dim) bool {
	return dim(u.launch.Grid) == grid && dim(u.launch.Block) == block
}

// Runs counts the times that it was issued.
func (u Suspect) Runs() int { return len(u.issues) }

// Caller is that of its [Launch].
func (u Suspect) Caller() *parser.Frame {
	s, kernel := u.snapshot, trace.KernelID(u.launch.Subject)
	return recording.CallerFrame(s.names, &trace.Op{Site: trace.SiteID(u.launch.Where), Launch: &trace.KernelLaunch{Kernel: kernel}})
}

// Last describes its latest run.
func (u Suspect) Last() *Launch { return u.describe(u.issues[len(u.issues)-1]) }

// FirstDangling describes its first run with an argument that [Argument.IsDangling]. It is nil if there is none.
func (u Suspect) FirstDangling() *Launch {
	dangles := func(issue *call) bool { return slices.ContainsFunc(u.arguments(issue), Argument.IsDangling) }
	if !dangles(u.issues[len(u.issues)-1]) {
		return nil
	}
	return u.describe(u.issues[slices.IndexFunc(u.issues, dangles)])
}

func (u Suspect) describe(issue *call) *Launch {
	launch := &Launch{
		Kernel: u.snapshot.kernelName(u.launch), Grid: dim(u.launch.Grid), Block: dim(u.launch.Block),
		Time: time.Unix(0, issue.Time).UTC(), Caller: u.Caller(), InGraph: issue.Kind == graphCall, Arguments: u.arguments(issue),
	}
	if launch.InGraph {
		launch.GraphCaller = u.snapshot.frame(issue.Where)
	}
	return launch
}

func (u Suspect) arguments(issue *call) (arguments []Argument) {
	if issue.Outdated != 0 {
		return nil
	}
	const wordSize = 8
	kernel, params := u.snapshot.signatureOf(u.launch)
	for i := range int(min(u.launch.Count, maxWords)) {
		offset, content := int(u.launch.Offsets[i]), u.launch.Words[wordSize*i:][:wordSize]
		n := signature.IndexHolding(kernel, int64(offset))
		if n < 0 {
			continue
		}
		word, place := binary.LittleEndian.Uint64(content), kernel.Params[n]
		argument := Argument{Position: n + 1, Value: fmt.Sprintf("%#x", word)}
		if !params[n].Pointer && params[n].Scalar.Known() {
			argument.Value = params[n].Scalar.Format(content)
		} else if place.Size >= wordSize {
			argument.Target = u.snapshot.pointee(word, u.launch.Time, issue.Time)
		}
		if len(arguments) > 0 && argument.Target.follows(arguments[len(arguments)-1].Target) {
			end := *arguments[len(arguments)-1].Target
			end.Offset, argument.Target = end.Size, &end
		}
		if place.Size > wordSize {
			argument.Within = new(offset - place.Offset)
		}
		if argument.Within == nil || argument.Target != nil {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

func (s *Snapshot) signatureOf(e *entry) (trace.Kernel, []signature.Param) {
	kernel := s.names.Kernels[trace.KernelID(e.Subject)]
	if _, known := s.signatures[kernel.ID]; !known {
		s.signatures[kernel.ID] = signature.Params(kernel)
	}
	return kernel, s.signatures[kernel.ID]
}
