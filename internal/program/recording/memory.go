package recording

import (
	"bytes"
	"fmt"
	"slices"

	"trace-triage/replay/trace"
)

// A pendingReadBack has been issued, and its bytes have not arrived.
type pendingReadBack struct {
	op   *trace.Op
	host trace.Stride
}

func (in *interpreter) applyToMemory(f *fact) error {
	switch f.Kind {
	case "alloc":
		in.allocate(f)
	case "free":
		in.free(f)
	case "global":
		in.declareBuffer(trace.Buffer{Memory: trace.Global, Size: f.Size, Address: f.Dst, Module: f.Module, Symbol: f.Name})
	case "map", "unmap":
		in.mapRange(f)
	case "upload", "host-write":
		return in.upload(f)
	case "copy", "memset":
		in.transfer(f, trace.Op{Kind: trace.Kind(f.Kind), Fill: f.Fill})
	case "read-back":
		if op := in.transfer(f, trace.Op{Kind: trace.ReadBack}); op != nil && f.ID != 0 {
			in.readBacks[f.ID] = pendingReadBack{op, f.shape().Dst}
		}
	case "host-read":
		return in.hash(in.transfer(f, trace.Op{Kind: trace.ReadBack, Blocking: true}), f.Data)
	case "arrived":
		defer delete(in.readBacks, f.ID)
		return in.hash(in.readBacks[f.ID].op, f.Data)
	case "delivery":
		in.deliver(f)
	case "delivered":
		return in.delivered(f)
	case "redirect":
		in.redirect(f)
	default:
		return fmt.Errorf("unknown fact %.20q", f.Kind)
	}
	return nil
}

func (in *interpreter) declareBuffer(buffer trace.Buffer) trace.BufferID {
	buffer.ID = trace.BufferID(len(in.trace.Buffers) + 1)
	in.trace.Buffers[buffer.ID] = buffer
	// A reservation can span 100 GB, in which ordinary numbers would pass for pointers.
	if buffer.Memory == trace.Virtual {
		in.reservations[buffer.ID] = 0
	} else {
		in.addresses.Add(buffer.ID, buffer.Address, buffer.Size)
	}
	return buffer.ID
}

func (in *interpreter) allocate(f *fact) {
	in.free(f) // A graph may free the allocations of its last launch by itself.
	id := in.declareBuffer(trace.Buffer{Memory: f.Memory, Size: f.Size, Address: f.Dst})
	in.live[f.Dst] = id
	in.add(f, trace.Op{Kind: trace.Alloc, Dst: trace.Pointer{Buffer: id}})
}

func (in *interpreter) free(f *fact) {
	id, ok := in.live[f.Dst]
	if !ok {
		return
	}
	delete(in.live, f.Dst)
	delete(in.reservations, id)
	in.addresses.Free(f.Dst)
	in.operators.made.replace(int64(f.Dst), int64(f.Dst)+in.trace.Buffers[id].Size)
	if in.beforeSnapshot {
		in.freedBeforehand[id] = true
	}
	in.add(f, trace.Op{Kind: trace.Free, Dst: trace.Pointer{Buffer: id}, Blocking: f.Blocking})
}

func (in *interpreter) mapRange(f *fact) {
	for id, end := range in.reservations {
		buffer := in.trace.Buffers[id]
		if offset := int64(f.Dst - buffer.Address); offset >= 0 && offset < buffer.Size {
			in.reservations[id] = max(end, offset+f.Size)
			in.addresses.Add(id, buffer.Address, in.reservations[id])
			in.add(f, trace.Op{Kind: trace.Kind(f.Kind), Dst: trace.Pointer{Buffer: id, Offset: offset}, Size: f.Size})
		}
	}
}

func (f *fact) shape() trace.Shape {
	s := f.Shape
	if s == nil {
		return trace.Shape{}
	}
	stride := func(at int) trace.Stride { return trace.Stride{Row: int64(s[at]), Slice: int64(s[at+1])} }
	return trace.Shape{Width: int64(s[0]), Height: int64(s[1]), Depth: int64(s[2]), Dst: stride(3), Src: stride(5)}
}

// transfer completes an operation with the operands of a fact, and adds it. It
// returns nil if they lie in no buffer.
func (in *interpreter) transfer(f *fact, op trace.Op) *trace.Op {
	op.Dst, _ = in.addresses.Inside(f.Dst)
	op.Src, _ = in.addresses.Inside(f.Src)
	if f.Dst != 0 && op.Dst.Buffer == 0 || f.Src != 0 && op.Src.Buffer == 0 {
		in.unsupported(f, "cuMemcpy", "a copy outside the memory that was seen to be allocated")
		return nil
	}
	op.Size, op.Blocking = f.Size, op.Blocking || f.Blocking
	if f.Shape != nil {
		op.Shape = new(f.shape())
		if f.Dst == 0 {
			op.Shape.Dst = trace.Stride{}
		}
		if f.Src == 0 {
			op.Shape.Src = trace.Stride{}
		}
	}
	return in.add(f, op)
}

func (in *interpreter) upload(f *fact) error {
	content, err := in.read(f.Data)
	if err != nil {
		return err
	}
	data := &trace.Data{Pointers: in.addresses.Scrub(content)}
	in.transfer(f, trace.Op{Kind: trace.Kind(f.Kind), Data: data})
	return in.store(data, content)
}

// store needs no blob for zeros.
func (in *interpreter) store(data *trace.Data, content []byte) (err error) {
	if isZero(content) {
		return nil
	}
	if in.trace.Header.StartAt > 0 { // Much of a snapshot is a pool's or a library's spare memory.
		data.Pieces, content = withoutZeroPages(content)
	}
	data.Blob, err = in.trace.Blobs.Put(content)
	return err
}

func isZero(content []byte) bool { return bytes.Count(content, []byte{0}) == len(content) }

// withoutZeroPages packs the other pages in place. It returns no pieces if there is nothing to leave out.
func withoutZeroPages(content []byte) (pieces []trace.Piece, packed []byte) {
	const pageSize = 64 << 10
	packed = content[:0]
	for at := 0; at < len(content); at += pageSize {
		page := content[at:min(at+pageSize, len(content))]
		if isZero(page) {
			continue
		}
		if last := len(pieces) - 1; last < 0 || pieces[last].At+pieces[last].Size < int64(at) {
			pieces = append(pieces, trace.Piece{At: int64(at), From: int64(len(packed))})
		}
		pieces[len(pieces)-1].Size += int64(len(page))
		packed = append(packed, page...)
	}
	if len(packed) == len(content) {
		return nil, content
	}
	return pieces, packed
}

func (in *interpreter) hash(readBack *trace.Op, got span) error {
	if readBack == nil {
		return nil
	}
	content, err := in.read(got)
	in.addresses.Scrub(content)
	readBack.Hash = trace.HashOf(content)
	return err
}

// redirect makes a copy of a read-back whose pinned destination the device goes on to use.
func (in *interpreter) redirect(f *fact) {
	pending, ok := in.readBacks[f.ID]
	dst, inside := in.addresses.Inside(f.Dst)
	if !ok || !inside {
		return
	}
	delete(in.readBacks, f.ID)
	pending.op.Kind, pending.op.Dst = trace.Copy, dst
	if pending.op.Shape != nil {
		pending.op.Shape.Dst = pending.host
	}
}

// dropIdleBuffers removes the allocations that are no part of the recorded work:
// pinned memory that only the host and copies use, and what a snapshot left out.
func (in *interpreter) dropIdleBuffers() {
	used := map[trace.BufferID]bool{}
	for _, op := range in.ops {
		if op.IsWork() {
			for _, pointer := range op.Pointers() {
				used[pointer.Buffer] = true
			}
		}
	}
	idle := func(id trace.BufferID) bool {
		memory := in.trace.Buffers[id].Memory
		return id != 0 && !used[id] && memory != trace.Global && (memory == trace.Pinned || in.trace.Header.StartAt > 0)
	}
	in.ops = slices.DeleteFunc(in.ops, func(op *trace.Op) bool {
		id := op.Dst.Buffer
		if idle(id) && op.Blocking && !in.freedBeforehand[id] { // The wait in such a free still orders other work.
			*op = trace.Op{Kind: trace.SyncDevice, Thread: op.Thread, Context: op.Context}
			return false
		}
		return idle(id)
	})
	for id := range in.trace.Buffers {
		if idle(id) {
			delete(in.trace.Buffers, id)
		}
	}
}
