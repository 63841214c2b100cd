package schedule

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"trace-triage/replay/trace"
)

const wordSize = 8

// An argument is the bytes and pointers of one parameter in one launch.
type argument struct {
	offset   int
	bytes    []byte
	pointers []trace.Relocation
}

func argumentAt(launch *trace.KernelLaunch, param trace.Param) argument {
	arg := argument{offset: param.Offset, bytes: launch.Args[param.Offset:][:param.Size]}
	for _, pointer := range launch.Pointers {
		if at := int(pointer.At) - param.Offset; 0 <= at && at < param.Size {
			arg.pointers = append(arg.pointers, pointer)
		}
	}
	return arg
}

// A word is up to 8 bytes of an argument: a pointer, or else a number.
type word struct {
	pointer trace.Pointer
	number  uint64
}

func (a argument) wordAt(at int) word {
	var padded [wordSize]byte
	copy(padded[:], a.bytes[at:])
	w := word{number: binary.LittleEndian.Uint64(padded[:])}
	if i := slices.IndexFunc(a.pointers, func(r trace.Relocation) bool { return int(r.At) == a.offset+at }); i >= 0 {
		w.pointer = a.pointers[i].To
	}
	return w
}

func (w word) String() string {
	const largestShownAsDecimal = 1 << 24 // above it are mostly floats, masks and addresses
	switch {
	case w.pointer.Buffer != 0:
		return w.pointer.String()
	case w.number <= largestShownAsDecimal:
		return fmt.Sprint(w.number)
	default:
		return fmt.Sprintf("%#x", w.number)
	}
}

// likeHostAddress reports whether the word lies where Linux puts the stack, the
// heap and libraries, at random in each run.
func (w word) likeHostAddress() bool {
	const lowest, highest = 0x5500_0000_0000, 0xffff_ffff_ffff
	return lowest <= w.number && w.number <= highest
}

func (f *changeFinder) compareArguments(a, b *trace.KernelLaunch) {
	if bytes.Equal(a.Args, b.Args) && slices.EqualFunc(a.Pointers, b.Pointers, func(p, q trace.Relocation) bool { return p.At == q.At && f.samePlace(p.To, q.To) }) {
		return
	}
	params := f.a.signatures.of(a.Kernel)
	if len(params) == 0 {
		params = []param{{Param: trace.Param{Size: len(a.Args)}, aggregate: true}}
	}
	for i, p := range params {
		f.compareArgument(i+1, p, argumentAt(a, p.Param), argumentAt(b, p.Param))
	}
}

// compareArgument notes the first word that differs for certain, or else the
// first that may be padding. The bytes that a struct does not use hold whatever
// was on the stack, and nothing says which those are.
func (f *changeFinder) compareArgument(number int, p param, a, b argument) {
	first, firstKind := none, PaddingChange
	for at := 0; at < len(a.bytes) && firstKind == PaddingChange; at += wordSize {
		x, y := a.wordAt(at), b.wordAt(at)
		switch {
		case x.number == y.number && f.samePlace(x.pointer, y.pointer):
		case x.pointer.Buffer != 0 && y.pointer.Buffer != 0, !p.aggregate && (!x.likeHostAddress() || !y.likeHostAddress()):
			first, firstKind = at, ArgumentChange
		case first == none:
			first = at
		}
	}
	if first == none {
		return
	}
	what := fmt.Sprintf("argument %d", number)
	if len(a.bytes) > wordSize {
		what += fmt.Sprintf(" at byte %d", first)
	}
	if scalar := p.kind.Scalar; scalar.Size == p.Size && !p.kind.Pointer && len(a.pointers)+len(b.pointers) == 0 {
		f.add(firstKind, what, scalar.Format(a.bytes), scalar.Format(b.bytes))
	} else {
		f.add(firstKind, what, a.wordAt(first), b.wordAt(first))
	}
}
