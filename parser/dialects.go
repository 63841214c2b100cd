package parser

import "reflect"

// dialects lists everything that the parser can read. To add one:
//
//  1. Copy dialect_numba.go, the smallest. Each shape of line is a struct whose tags are its
//     participle grammar, and whose apply method emits an [Event]: a [RuntimeError] for an error that
//     the host noticed, a [KernelMessage] or an [Assert] for what a kernel printed.
//  2. Declare each struct with [opening] or [whole], and give it its cues: phrases of at least 7 bytes
//     ([minCue]) that ordinary output rarely holds. Only a line with a cue, in any case, gets through the fast [gate].
//  3. List the dialect here. Put a sample in cause/testdata/NAME.txtar, below a line "-- log --".
//     "go test ./parser/cause -update" writes its answer above that.
//
// Where two rules could start at the same word, the earlier is tried first.
var dialects = []dialect{
	watchDialect,
	sanitizerDialect, sanitizerDetailDialect, sanitizerRunDialect,
	debuggerDialect,
	driverDialect,
	ncclDialect, c10dDialect, torchrunDialect, slurmDialect, mpirunDialect, deepSpeedDialect, horovodDialect,
	vllmDialect, sglangDialect,
	ctestDialect, gtestDialect, pytestDialect,
	assertDialect,
	ggmlDialect, paddleDialect, deepseekDialect, juliaDialect, openACCDialect, openMPDialect, cyclesDialect,
	numbaDialect, warpDialect, tensorRTDialect, tritonDialect, autogradDialect, darknetDialect, startupDialect,
	pythonDialect,
	printedErrorDialect, libraryDialect, recoveryDialect,
	crashDialect,
}

// A dialect is the rules for the lines that one tool or framework prints.
type dialect []*rule

// A rule is a production of the grammar, and where in a line to try it.
type rule struct {
	tree       reflect.Type
	parse      parseFunc
	fixed      statement // in the place of parse
	cues       []string
	reach      reach
	opener     bool     // it starts with one of its cues, and so is found behind any text
	weak       bool     // its cues can also stand before a statement that says more
	needs      string   // see [needing]
	markedOnly bool     // see [afterMarker]
	signs      []symbol // tokens that each line of a whole rule has
}

// A reach says which lines a rule sees.
type reach int

const (
	// anywhere rules have cues that program output rarely holds, and that open the gate.
	anywhere reach = iota
	// nearby rules see only sanitizer lines and those that closely follow a statement.
	nearby
)

// opening declares a statement that starts with one of its cues.
func opening[T any, P statementOf[T]](reach reach, cues ...string) *rule {
	return &rule{tree: reflect.TypeFor[T](), parse: parserOf[T, P](), cues: cues, reach: reach, opener: true}
}

// whole declares a statement that starts right after the line's prefix and holds one of its cues.
func whole[T any, P statementOf[T]](reach reach, cues ...string) *rule {
	return &rule{tree: reflect.TypeFor[T](), parse: parserOf[T, P](), cues: cues, reach: reach}
}

// mentioning declares a statement that has no syntax: a line is one if it holds a token like the first cue.
func mentioning[T any, P statementOf[T]](cues ...string) *rule {
	return &rule{tree: reflect.TypeFor[T](), fixed: P(new(T)), cues: cues}
}

// afterMarker has r tried only behind the sanitizer's marker, since any program could print its words.
func afterMarker(r *rule) *rule {
	r.markedOnly = true
	return r
}

// needing has a whole rule tried only on lines with tokens like these, in which any number stands for all. Otherwise
// they are its first cue's.
func needing(tokens string, r *rule) *rule {
	r.needs = tokens
	return r
}

// lastResort has r tried after every other rule with a rare cue.
func lastResort(r *rule) *rule {
	r.weak = true
	return r
}
