package trace

import "fmt"

// A Kind is the type of an operation.
type Kind string

// The kinds of operation, with the fields of Op that each uses.
const (
	Alloc Kind = "alloc" // Dst.Buffer; Stream when Pooled
	Free  Kind = "free"  // Dst.Buffer; Stream when Pooled
	Map   Kind = "map"   // Dst, Size: back a part of a Virtual buffer
	Unmap Kind = "unmap" // Dst, Size

	Upload    Kind = "upload"     // Dst, Size, Data
	HostWrite Kind = "host-write" // Dst, Size, Data: the host's own stores, in no stream
	ReadBack  Kind = "read-back"  // Src, Size, Hash
	Copy      Kind = "copy"       // Dst, Src, Size
	Memset    Kind = "memset"     // Dst, Size, Fill
	Launch    Kind = "launch"     // Launch

	RecordEvent Kind = "record-event" // Stream, Event
	WaitEvent   Kind = "wait-event"   // Stream waits for the latest record of Event
	SyncStream  Kind = "sync-stream"  // the host waits for Stream, or saw a query of it succeed
	SyncEvent   Kind = "sync-event"   // likewise for the latest record of Event
	SyncDevice  Kind = "sync-device"  // the host waits for every stream

	SetLimit    Kind = "set-limit"   // Limit
	Failure     Kind = "failure"     // Call, Detail: the call returned this driver error, by name
	Unsupported Kind = "unsupported" // Call, Detail: work that cannot be replayed, and why
)

// An Op is one thing that the program asked of the GPU.
type Op struct {
	ID      OpID     `json:"id"`
	Kind    Kind     `json:"kind"`
	Stream  StreamID `json:"stream,omitempty"`
	Event   EventID  `json:"event,omitempty"`
	Thread  int      `json:"thread,omitempty"`  // host thread, from 0 in order of first use
	Context int      `json:"context,omitempty"` // likewise
	// Blocking says that the host went on only once the operation had finished.
	// On a Free it says that the host waited for the whole device.
	Blocking bool `json:"blocking,omitempty"`
	// Added marks a synchronisation that the recorder made, not the program.
	Added bool `json:"added,omitempty"`
	// Graph is the number of the graph launch that the operation is a node of.
	Graph int    `json:"graph,omitempty"`
	Site  SiteID `json:"site,omitempty"`

	Dst Pointer `json:"dst,omitzero"`
	Src Pointer `json:"src,omitzero"`
	// Size is the number of bytes moved or set, without the gaps of a Shape.
	Size   int64         `json:"size,omitempty"`
	Shape  *Shape        `json:"shape,omitempty"`
	Data   *Data         `json:"data,omitempty"`
	Fill   []byte        `json:"fill,omitempty"` // an element of 1, 2 or 4 bytes
	Launch *KernelLaunch `json:"launch,omitempty"`
	Limit  *Limit        `json:"limit,omitempty"`
	Call   string        `json:"call,omitempty"`
	Detail string        `json:"detail,omitempty"`

	// Hash and Time are known only later, and are stored as later records.

	// Hash is that of the bytes that a ReadBack got, with pointer words zeroed.
	Hash Hash `json:"-"`
	// Time is when the device ran the operation.
	Time Interval `json:"-"`
}

// An Interval is in nanoseconds from the start of the recording.
type Interval struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// A Pointer is a place in a buffer. Its offset may lie a little outside.
type Pointer struct {
	Buffer BufferID `json:"buffer"`
	Offset int64    `json:"offset,omitempty"`
}

// String gives the name that reports use: buf3.
func (id BufferID) String() string { return fmt.Sprintf("buf%d", int(id)) }

// String gives the name that reports use: buf3+400.
func (p Pointer) String() string {
	if p.Offset == 0 {
		return p.Buffer.String()
	}
	return fmt.Sprintf("%v%+d", p.Buffer, p.Offset)
}

// A Relocation says that the 8 zeroed bytes at an offset held a pointer.
type Relocation struct {
	At int64   `json:"at"`
	To Pointer `json:"to"`
}

// A Shape makes a copy or memset 2D or 3D: Depth slices of Height rows of Width
// bytes. The host's side is stored packed, and has no Stride.
type Shape struct {
	Width  int64  `json:"width"`
	Height int64  `json:"height"`
	Depth  int64  `json:"depth"`
	Dst    Stride `json:"dst,omitzero"`
	Src    Stride `json:"src,omitzero"`
}

// A Stride is the distance in bytes between rows, and between slices.
type Stride struct {
	Row   int64 `json:"row"`
	Slice int64 `json:"slice,omitempty"`
}

// A Limit is a context's setting, such as its stack or heap size.
type Limit struct {
	ID    int    `json:"id"` // a CUlimit
	Value uint64 `json:"value"`
}

// InStream reports whether the operation takes a place in its stream's order.
func (t *Trace) InStream(op *Op) bool {
	switch op.Kind {
	case Upload, ReadBack, Copy, Memset, Launch, RecordEvent, WaitEvent:
		return true
	case Alloc, Free:
		return t.Buffers[op.Dst.Buffer].Memory == Pooled
	default:
		return false
	}
}

// IsWork reports whether the operation reads or writes device memory.
func (op *Op) IsWork() bool {
	switch op.Kind {
	case Upload, HostWrite, ReadBack, Copy, Memset, Launch:
		return true
	default:
		return false
	}
}

// Pointers lists the places that the operation names itself, in its operands,
// arguments or data. A kernel may reach more through pointers that those hold.
func (op *Op) Pointers() []Pointer {
	var pointers []Pointer
	for _, operand := range []Pointer{op.Dst, op.Src} {
		if operand.Buffer != 0 {
			pointers = append(pointers, operand)
		}
	}
	for _, relocation := range op.relocations() {
		pointers = append(pointers, relocation.To)
	}
	return pointers
}

func (op *Op) relocations() []Relocation {
	switch {
	case op.Launch != nil:
		return op.Launch.Pointers
	case op.Data != nil:
		return op.Data.Pointers
	default:
		return nil
	}
}
