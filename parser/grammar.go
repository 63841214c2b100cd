package parser

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// A statement is the syntax tree of one shape of line. Its numbers and texts
// are token positions, which the line at hand gives values.
type statement interface {
	apply(*assembler, *line)
}

// A wrappable statement can tell that its line was probably broken in two.
type wrappable interface{ unfinished() bool }

type (
	number = lexer.Token   // read with line.number
	text   = []lexer.Token // read with line.text
)

// A rule is a production of the grammar, and where in a line to try it.
type rule struct {
	tree   reflect.Type
	parse  func(*lexer.PeekingLexer) (statement, error)
	cues   []string
	reach  reach
	opener bool   // it starts with one of its cues, and so is found behind any text
	weak   bool   // its cues can also stand before a statement that says more
	sign   symbol // the last token of its first cue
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
func opening[T any, P interface {
	*T
	statement
}](reach reach, cues ...string) *rule {
	r := whole[T, P](reach, cues...)
	r.opener = true
	return r
}

// lastResort has r tried after every other rule with a rare cue.
func lastResort(r *rule) *rule {
	r.weak = true
	return r
}

// whole declares a statement that starts right after the line's prefix and holds one of its cues.
func whole[T any, P interface {
	*T
	statement
}](reach reach, cues ...string) *rule {
	build := sync.OnceValue(func() *participle.Parser[T] {
		return participle.MustBuild[T](participle.Lexer(tokenTypes{}), participle.CaseInsensitive("Word"),
			participle.UseLookahead(participle.MaxLookahead))
	})
	parse := func(tokens *lexer.PeekingLexer) (statement, error) {
		tree, err := build().ParseFromLexer(tokens, participle.AllowTrailing(true))
		return P(tree), err
	}
	return &rule{tree: reflect.TypeFor[T](), parse: parse, cues: cues, reach: reach}
}

// A word is what the lexer knows about a lower-case word.
type word struct {
	keyword symbol
	phrases []string // error texts that start with it
}

// The grammar is the rules of all dialects, and the shapes they have been run on.
type grammar struct {
	rules    []*rule
	keywords []string
	words    map[string]word
	openers  map[symbol][]*rule
	gate     *gate

	mu         sync.Mutex
	shapes     map[string]*shape
	shapesSize int
}

var theGrammar = sync.OnceValue(func() *grammar {
	g := &grammar{
		rules:   slices.Concat(sanitizerRules(), sanitizerRunRules(), debuggerRules(), driverRules(), runtimeRules()),
		words:   map[string]word{},
		openers: map[symbol][]*rule{},
		shapes:  map[string]*shape{},
	}
	cues := []string{marker, xmlRecordStart, xmlRoot}
	for _, r := range g.rules {
		g.addKeywords(r.tree)
		if r.reach == anywhere {
			cues = append(cues, r.cues...)
		}
	}
	for _, phrase := range errorTexts() {
		first := phrase[:strings.IndexAny(phrase, " -/")]
		g.words[first] = word{g.words[first].keyword, append(g.words[first].phrases, phrase)}
	}
	for _, r := range g.rules {
		if len(r.cues) > 0 {
			tokens := g.tokenize(nil, []byte(r.cues[0]), 0)
			r.sign = tokens[len(tokens)-1].symbol
		}
		for _, cue := range r.cues {
			if first, _ := g.next([]byte(cue), 0); r.opener && !slices.Contains(g.openers[first], r) {
				g.openers[first] = append(g.openers[first], r)
			}
		}
	}
	g.gate = newGate(cues)
	return g
})

// addKeywords collects the quoted words of a production and of those it uses.
func (g *grammar) addKeywords(tree reflect.Type) {
	for tree.Kind() == reflect.Pointer || tree.Kind() == reflect.Slice {
		tree = tree.Elem()
	}
	if tree.Kind() != reflect.Struct {
		return
	}
	for field := range tree.Fields() {
		for i, literal := range strings.Split(strings.ToLower(field.Tag.Get("parser")), "'") {
			if _, known := g.words[literal]; i%2 == 1 && !known && isWordByte(literal[0]) {
				g.words[literal] = word{keyword: firstKeyword + symbol(len(g.keywords))}
				g.keywords = append(g.keywords, literal)
			}
		}
		g.addKeywords(field.Type)
	}
}

// A shape is the grammar's reading of a sequence of symbols.
type shape struct {
	statement  statement // nil for program output
	rule       *rule
	start      int    // index of the statement's first token
	inText     []bool // for each token, whether the statement reads it as text
	unfinished bool
}

const (
	maxShapesSize = 1 << 16 // tokens in all remembered shapes
	maxAttempts   = 16      // rules tried on one line
)

// shapeOf parses tokens, or recalls how their shape parsed. key is scratch space.
func (g *grammar) shapeOf(tokens []token, key *[]byte) *shape {
	*key = (*key)[:0]
	for _, t := range tokens {
		*key = append(*key, byte(t.symbol), byte(t.symbol>>8))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, ok := g.shapes[string(*key)]; ok {
		return known
	}
	if g.shapesSize += len(tokens) + 1; g.shapesSize > maxShapesSize {
		clear(g.shapes)
		g.shapesSize = 0
	}
	parsed := g.parse(tokens)
	g.shapes[string(*key)] = parsed
	return parsed
}

type attempt struct {
	rule  *rule
	start int
}

// attempts lists where each rule could apply, the most telling first: a rule
// with a rare cue beats one that starts with "at" or a number, then left beats right.
func (g *grammar) attempts(tokens []token) []attempt {
	var leading, rare, weak, common, wholeLine []attempt
	for start, t := range tokens {
		for _, r := range g.openers[t.symbol] {
			switch {
			case r.weak:
				weak = append(weak[:min(len(weak), maxAttempts)], attempt{r, start})
			case start == 0:
				leading = append(leading, attempt{r, start})
			case r.reach == anywhere && len(rare) < maxAttempts:
				rare = append(rare, attempt{r, start})
			case r.reach == nearby && len(common) < maxAttempts:
				common = append(common, attempt{r, start})
			}
		}
	}
	for _, r := range g.rules {
		if !r.opener && r.reach == anywhere {
			if slices.ContainsFunc(tokens, func(t token) bool { return t.symbol == r.sign }) {
				rare = append(rare, attempt{r, 0})
			}
		} else if !r.opener {
			wholeLine = append(wholeLine, attempt{r, 0})
		}
	}
	return slices.Concat(leading, rare, weak, wholeLine, common)
}

func (g *grammar) parse(tokens []token) *shape {
	parsed := &shape{inText: make([]bool, len(tokens))}
	all, err := lexer.Upgrade(&shapeLexer{grammar: g, tokens: tokens})
	if err != nil || len(tokens) == 0 {
		return parsed
	}
	for _, try := range g.attempts(tokens) {
		rest := *all
		for range try.start {
			rest.Next()
		}
		tree, err := try.rule.parse(&rest)
		if err != nil {
			continue
		}
		parsed.statement, parsed.rule, parsed.start = tree, try.rule, try.start
		markTexts(reflect.ValueOf(tree), parsed.inText)
		if w, ok := tree.(wrappable); ok {
			parsed.unfinished = w.unfinished()
		}
		break
	}
	return parsed
}

func markTexts(node reflect.Value, inText []bool) {
	switch value := reflect.Indirect(node); {
	case !value.IsValid():
	case value.Type() == reflect.TypeFor[text]():
		for _, t := range value.Interface().(text) {
			inText[t.Pos.Offset-1] = true
		}
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			markTexts(value.Field(i), inText)
		}
	}
}
