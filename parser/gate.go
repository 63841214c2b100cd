package parser

import (
	"encoding/binary"
	"strings"
)

// A gate tells whether a line holds any of the grammar's cues, in either case.
// It looks at every fourth run of four bytes, which is bound to fall inside a
// cue of seven, so program output is passed over without being lexed.
type gate struct {
	bucketOf [1 << gateBits]uint16 // index into buckets, plus one
	buckets  [][]probe
}

const (
	gateBits   = 16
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
		start := rarestPart(cue)
		for offset := start; offset < start+gateStride; offset++ {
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

// commonWords are those of the cues that any program prints. A wrong guess only costs time.
const commonWords = " error error: errors failed failure memory block thread device cuda: warning invalid address " +
	"exception assertion at in of to is the not for on an point launch kernel program start frame host "

// rarestPart returns where the minCue bytes of cue start that have least in common with other text.
func rarestPart(cue string) (best int) {
	fewest := gateStride
	for start := range len(cue) - minCue + 1 {
		common := 0
		for offset := start; offset < start+gateStride; offset++ {
			if strings.Contains(commonWords, cue[offset:offset+4]) {
				common++
			}
		}
		if common <= fewest {
			best, fewest = start, common
		}
	}
	return best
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
