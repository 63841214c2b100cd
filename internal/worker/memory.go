package worker

import (
	"fmt"
	"slices"

	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// An allocator makes buffers ahead of their Alloc, as far as memory allows. The
// host then does not stall in mid-trace, and a freed buffer's address is not
// handed out again while something still points to it.
type allocator struct {
	upcoming []trace.BufferID
	budget   int64 // bytes that may still be taken ahead of need
	held     map[trace.BufferID]bool
	mapped   map[trace.BufferID][]mapping
	// retired buffers are freed in the trace, but work in a stream may still use them.
	retired []trace.BufferID
	// lastUse is the last operation that can reach each buffer.
	lastUse map[trace.BufferID]trace.OpID
}

type mapping struct{ offset, size int64 }

func (t *trial) planMemory() error {
	free, err := t.device.FreeBytes()
	if err != nil {
		return err
	}
	a := &t.allocator
	*a = allocator{budget: free / 2, held: map[trace.BufferID]bool{}, mapped: map[trace.BufferID][]mapping{}, lastUse: map[trace.BufferID]trace.OpID{}}
	for i, reached := range t.trace.Reach() {
		op := &t.trace.Ops[i]
		if op.Kind == trace.Alloc {
			a.upcoming = append(a.upcoming, op.Dst.Buffer)
		}
		for _, id := range reached {
			a.lastUse[id] = op.ID
		}
	}
	return t.allocAhead()
}

func (t *trial) alloc(id trace.BufferID) error {
	if t.allocator.held[id] {
		return nil
	}
	if err := t.releaseRetired(); err != nil {
		return err
	}
	return t.allocAhead()
}

// allocAhead makes the next buffer, and as many more as the budget allows.
func (t *trial) allocAhead() error {
	a := &t.allocator
	var placements []wire.Placement
	for len(a.upcoming) > 0 {
		buffer := t.trace.Buffers[a.upcoming[0]]
		if len(placements) > 0 && footprint(buffer) > a.budget {
			break
		}
		at, err := t.device.Alloc(buffer)
		if err != nil {
			return fmt.Errorf("allocating %d bytes for %v: %w", buffer.Size, buffer.ID, err)
		}
		a.upcoming, a.budget, a.held[buffer.ID] = a.upcoming[1:], a.budget-footprint(buffer), true
		placements = append(placements, t.place(buffer, at))
		if buffer.Memory != trace.Virtual {
			if err := t.zeroFresh(at, buffer.Size); err != nil {
				return err
			}
		}
	}
	if err := t.announce(placements); err != nil {
		return err
	}
	return t.syncAside()
}

func footprint(buffer trace.Buffer) int64 {
	if buffer.Memory == trace.Virtual {
		return 0
	}
	return buffer.Size
}

func (t *trial) place(buffer trace.Buffer, at Address) wire.Placement {
	t.placed[buffer.ID] = at
	if buffer.Memory != trace.Virtual {
		t.addresses.Add(buffer.ID, uint64(at), buffer.Size)
	}
	return wire.Placement{Buffer: int(buffer.ID), Address: uint64(at)}
}

func (t *trial) announce(placements []wire.Placement) error {
	// A pipe keeps a write whole only up to 4,096 bytes, and the sanitizer writes to it too.
	for chunk := range slices.Chunk(placements, 64) {
		if err := t.reply(wire.Reply{Placed: chunk}); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) zeroFresh(at Address, size int64) error {
	if t.request.Unwritten {
		return nil
	}
	return t.device.Fill(at, []byte{0}, linear(size), t.aside)
}

func (t *trial) address(p trace.Pointer) Address { return t.placed[p.Buffer] + Address(p.Offset) }

// free waits for the device only where the program did, or where a later use
// of the buffer must find it gone.
func (t *trial) free(op *trace.Op) error {
	a := &t.allocator
	a.retired = append(a.retired, op.Dst.Buffer)
	if op.Blocking || a.lastUse[op.Dst.Buffer] > op.ID {
		return t.releaseRetired()
	}
	return nil
}

func (t *trial) releaseRetired() error {
	if len(t.allocator.retired) == 0 {
		return nil
	}
	if err := t.device.SyncDevice(); err != nil {
		return err
	}
	for _, id := range t.allocator.retired {
		if err := t.release(id); err != nil {
			return err
		}
	}
	t.allocator.retired = nil
	return nil
}

func (t *trial) releaseAll() error {
	for id := range t.allocator.held {
		if err := t.release(id); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) release(id trace.BufferID) error {
	a, buffer := &t.allocator, t.trace.Buffers[id]
	if err := t.unmap(id, 0, buffer.Size); err != nil {
		return err
	}
	delete(a.held, id)
	a.budget += footprint(buffer)
	return t.device.Free(buffer, t.placed[id])
}

func (t *trial) mapRange(op *trace.Op) error {
	if err := t.device.Map(t.address(op.Dst), op.Size); err != nil {
		return err
	}
	t.allocator.mapped[op.Dst.Buffer] = append(t.allocator.mapped[op.Dst.Buffer], mapping{op.Dst.Offset, op.Size})
	// In all of a huge reservation, too many numbers would pass for pointers.
	last := trace.Pointer{Buffer: op.Dst.Buffer, Offset: op.Dst.Offset + op.Size - 1}
	if known, _ := t.addresses.Inside(uint64(t.address(last))); known != last {
		t.addresses.Add(last.Buffer, uint64(t.placed[last.Buffer]), last.Offset+1)
	}
	if err := t.zeroFresh(t.address(op.Dst), op.Size); err != nil {
		return err
	}
	return t.syncAside()
}

// unmapRange waits for the device even where a minimized trace has lost the
// program's own wait, so that no fault is manufactured.
func (t *trial) unmapRange(op *trace.Op) error {
	if err := t.device.SyncDevice(); err != nil {
		return err
	}
	return t.unmap(op.Dst.Buffer, op.Dst.Offset, op.Size)
}

// unmap ends the mappings that lie in a range. The driver ends only whole ones.
func (t *trial) unmap(id trace.BufferID, offset, size int64) error {
	var kept []mapping
	for _, m := range t.allocator.mapped[id] {
		if m.offset < offset || m.offset+m.size > offset+size {
			kept = append(kept, m)
		} else if err := t.device.Unmap(t.placed[id]+Address(m.offset), m.size); err != nil {
			return err
		}
	}
	t.allocator.mapped[id] = kept
	return nil
}
