package schedule

import (
	"cmp"
	"slices"

	"trace-triage/replay/trace"
)

const (
	// lookBack bounds the unordered accesses of one chain that a later one is held against.
	lookBack = 64
	// maxRivals bounds the suspects in which one operation is the second. The latest are taken.
	maxRivals = 8
)

// Evidence is the reason to suspect a pair. More is stronger.
type Evidence int

// The kinds of evidence.
const (
	// Indirect means that one of the two may not touch the buffer at all.
	Indirect Evidence = iota + 1
	// SameBuffer means that they point to different places in one buffer, as
	// any two tensors from a caching allocator may.
	SameBuffer
	// SameAddress means that they point to the same bytes.
	SameAddress
	// FreedMemory means that one uses a buffer while the other frees it, or
	// uses the buffer that took its place.
	FreedMemory
)

func (e Evidence) String() string {
	return [...]string{"none", "indirect", "same-buffer", "same-address", "freed-memory"}[e]
}

// A Suspect is two unordered operations that reach the same memory, not both
// only to read it. Whether they race takes a GPU to tell.
type Suspect struct {
	Pair
	Evidence                  Evidence
	FirstAccess, SecondAccess Access
}

// Races holds the suspects of a trace. Its order includes the pool's handovers.
type Races struct {
	*Order
	Pool Pool
	// Suspects has the strongest first, and otherwise follows the trace. Of
	// several rivals in one stream it has only the last and the likeliest.
	Suspects []Suspect

	accesses accessFinder
}

// FindRaces lists the suspects of a valid trace.
func FindRaces(t *trace.Trace) *Races {
	pool, edges := newPool(t), edgesOf(t)
	for _, handover := range pool.Handovers {
		edges[handover.Second].others = append(edges[handover.Second].others, handover.First)
	}
	r := &Races{Order: newOrder(t, edges), Pool: pool, accesses: accessFinder{t, pool, t.Reach(), newSignatures(t)}}
	if slices.ContainsFunc(r.chain, func(chain int) bool { return chain > 0 }) {
		r.findSuspects()
	}
	return r
}

// Examine returns the strongest evidence against a pair, which may be none.
func (r *Races) Examine(pair Pair) Suspect {
	best := Suspect{Pair: pair}
	seconds := r.accesses.of(pair.Second)
	for _, first := range r.accesses.of(pair.First) {
		for _, second := range seconds {
			if evidence := conflict(first, second); evidence > best.Evidence {
				best = Suspect{pair, evidence, first, second}
			}
		}
	}
	return best
}

// A history is one chain's accesses to one arena, in order.
type history struct {
	chain        int
	all, changes []pastAccess
}

type pastAccess struct {
	op int
	*Access
}

func (r *Races) findSuspects() {
	histories := map[trace.BufferID][]*history{}
	for i := range r.trace.Ops {
		accesses := r.accesses.of(i)
		var rivals []int
		for _, access := range accesses {
			enough := len(rivals) + 2*maxRivals
			for _, h := range slices.Backward(histories[access.arena]) {
				if rivals = r.appendRivals(rivals, h, i, access); len(rivals) >= enough {
					break
				}
			}
		}
		slices.Sort(rivals)
		var suspects []Suspect
		for _, rival := range slices.Backward(slices.Compact(rivals)) {
			suspects = append(suspects, r.Examine(Pair{rival, i}))
		}
		slices.SortStableFunc(suspects, byEvidence)
		r.Suspects = append(r.Suspects, suspects[:min(len(suspects), maxRivals)]...)
		for k, access := range accesses {
			histories[access.arena] = remember(histories[access.arena], r.chain[i], pastAccess{i, &accesses[k]})
		}
	}
	slices.SortStableFunc(r.Suspects, byEvidence)
}

func byEvidence(a, b Suspect) int { return cmp.Compare(b.Evidence, a.Evidence) }

// appendRivals adds the last operation of a history that may clash with an
// access of operation i, and the one most likely to.
func (r *Races) appendRivals(rivals []int, h *history, i int, access Access) []int {
	past := h.all
	if access.Use == Reads {
		past = h.changes
	}
	last, likeliest, strongest := none, none, Evidence(0)
	for _, earlier := range slices.Backward(past[max(0, len(past)-lookBack):]) {
		if strongest >= SameAddress || r.Before(earlier.op, i) {
			break
		}
		if evidence := conflict(*earlier.Access, access); evidence > strongest {
			last, likeliest, strongest = max(last, earlier.op), earlier.op, evidence
		}
	}
	if last == none {
		return rivals
	}
	return append(rivals, last, likeliest)
}

// remember keeps the histories in the order of their last accesses.
func remember(histories []*history, chain int, access pastAccess) []*history {
	var h *history
	if at := slices.IndexFunc(histories, func(h *history) bool { return h.chain == chain }); at >= 0 {
		h = histories[at]
		histories = slices.Delete(histories, at, at+1)
	} else {
		h = &history{chain: chain}
	}
	h.all = append(h.all, access)
	if access.Use != Reads {
		h.changes = append(h.changes, access)
	}
	return append(histories, h)
}
