package parser

import (
	"encoding/binary"
	"strings"
)

// A gate tells whether a line holds any of the grammar's cues, in either case.
// It looks at every fourth run of four bytes, which is bound to fall inside a
// cue of seven, so program output costs less than a nanosecond a byte.
type gate struct {
	bucketOf [1 << gateBits]uint16 // index into buckets, plus one
	buckets  [][]probe
}

const (
	gateBits   = 14
	gateStride = 4
	minCue     = 4 + gateStride - 1
)

// A probe is a cue, and where in it a run of four bytes starts.
type probe struct {
	cue    string
	offset int
}

func newGate(cues []string) *gate {
	g := &gate{}
	for _, cue := range cues {
		cue = strings.ToLower(cue)
		// A cue's end is rarer in other text than its start.
		for offset := len(cue) - minCue; offset <= len(cue)-4; offset++ {
			slot := &g.bucketOf[gateHash([]byte(cue[offset:]))]
			if *slot == 0 {
				g.buckets = append(g.buckets, nil)
				*slot = uint16(len(g.buckets))
			}
			g.buckets[*slot-1] = append(g.buckets[*slot-1], probe{cue, offset})
		}
	}
	return g
}

func gateHash(run []byte) uint32 {
	const foldCase, golden = 0x20202020, 0x9e3779b1
	return (binary.LittleEndian.Uint32(run) | foldCase) * golden >> (32 - gateBits)
}

func (g *gate) admits(raw []byte) bool {
	for at := 0; at+4 <= len(raw); at += gateStride {
		bucket := g.bucketOf[gateHash(raw[at:at+4])]
		if bucket == 0 {
			continue
		}
		for _, p := range g.buckets[bucket-1] {
			if at >= p.offset && hasPrefixFold(raw[at-p.offset:], p.cue) {
				return true
			}
		}
	}
	return false
}
