package parser

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// A gate tells whether a line holds any of the grammar's cues, in either case.
// A cue is a piece of text that every line of some rule has, such as "NVRM: Xid".
// It looks at every fourth run of four bytes, which is bound to fall inside a
// cue of seven, so program output is passed over without being lexed.
// A cue of eleven holds two such runs in a row, which common words rarely imitate.
type gate struct {
	roles    [1 << gateBits]role
	bucketOf [1 << gateBits]uint16 // index into buckets, of which the first is empty
	buckets  [][]probe
}

const (
	gateBits   = 16
	gateStride = 4
	minCue     = 4 + gateStride - 1
	longCue    = minCue + gateStride
)

// A role says where in some cue a run of four bytes can stand.
type role = uint8

const (
	alone role = 1 << iota // in a short cue
	first                  // in a long one, before a second
	second
)

// hit has its lowest bit set if a run may be in a cue, given the role of the run after it.
func hit[R role | uint32](this, next R) R { return this | this>>1&(next>>2) }

// A probe is a cue, and where in it a run of four bytes starts.
type probe struct {
	cue    string
	offset int
	run    uint32
}

func newGate(cues []string) *gate {
	g := &gate{buckets: make([][]probe, 1)}
	for _, cue := range cues {
		if len(cue) < minCue {
			panic(fmt.Sprintf("a dialect's cue %q is shorter than %d bytes", cue, minCue))
		}
		cue = strings.ToLower(cue)
		length := minCue
		if len(cue) >= longCue {
			length = longCue
		}
		start := rarestPart(cue, length)
		for offset := start; offset < start+gateStride; offset++ {
			run := runAt([]byte(cue[offset:]))
			if length == minCue {
				g.roles[hashRun(run)] |= alone
			} else {
				g.roles[hashRun(run)] |= first
				g.roles[hashRun(runAt([]byte(cue[offset+gateStride:])))] |= second
			}
			slot := &g.bucketOf[hashRun(run)]
			if *slot == 0 {
				*slot, g.buckets = uint16(len(g.buckets)), append(g.buckets, nil)
			}
			g.buckets[*slot] = append(g.buckets[*slot], probe{cue, offset, run})
		}
	}
	return g
}

// commonWords are those of the cues that any program prints. A wrong guess only costs time.
const commonWords = " error error: errors failed failure memory block thread device cuda: warning invalid address " +
	"exception assertion at in of to is the not for on an point launch kernel program start frame host " +
	"checkpoint rank nranks nccl info channel via connected detected count reduce: step loss epoch tokens warmup saved model loading "

// rarestPart returns where the length bytes of cue start that have least in common with other text.
func rarestPart(cue string, length int) (best int) {
	fewest := len(cue)
	for start := range len(cue) - length + 1 {
		common := 0
		for offset := start; offset < start+gateStride; offset++ {
			if strings.Contains(commonWords, cue[offset:offset+4]) && strings.Contains(commonWords, cue[offset+length-minCue:][:4]) {
				common++
			}
		}
		if common <= fewest {
			best, fewest = start, common
		}
	}
	return best
}

// runAt returns the first four bytes of text, with letters in lower case.
func runAt(text []byte) uint32 { return binary.LittleEndian.Uint32(text) | foldCase>>32 }

const foldCase = 0x2020202020202020

func hashRun(run uint32) uint32 {
	const golden = 0x9e3779b1
	return run * golden >> (32 - gateBits)
}

func (g *gate) admits(raw []byte) bool { return g.find(raw) < len(raw) }

// find returns a position inside the first cue in text, or the length of text.
func (g *gate) find(text []byte) int {
	for at := 0; ; at += gateStride {
		if at = g.nextHit(text, at); at+4 > len(text) {
			return len(text)
		}
		run := runAt(text[at:])
		for _, p := range g.buckets[g.bucketOf[hashRun(run)]] {
			if p.run == run && at >= p.offset && hasPrefixFold(text[at-p.offset:], p.cue) {
				return at
			}
		}
	}
}

// nextHit goes on to the next run that may be in a cue. Most of the time for a large log is spent here.
func (g *gate) nextHit(text []byte, at int) int {
	roles := &g.roles
	for ; at+20 <= len(text); at += 16 {
		block := text[at : at+20 : at+20]
		low, high := binary.LittleEndian.Uint64(block)|foldCase, binary.LittleEndian.Uint64(block[8:])|foldCase
		a, b, c := roles[hashRun(uint32(low))], roles[hashRun(uint32(low>>32))], roles[hashRun(uint32(high))]
		d, e := roles[hashRun(uint32(high>>32))], roles[hashRun(runAt(block[16:]))]
		// One byte for each run, so that all four are judged at once.
		these := uint32(a) | uint32(b)<<8 | uint32(c)<<16 | uint32(d)<<24
		if hits := hit(these, these>>8|uint32(e)<<24) & 0x01010101; hits != 0 {
			return at + bits.TrailingZeros32(hits)/8*gateStride
		}
	}
	for ; at+8 <= len(text); at += gateStride {
		if hit(roles[hashRun(runAt(text[at:]))], roles[hashRun(runAt(text[at+4:]))])&alone != 0 {
			break
		}
	}
	return at
}
