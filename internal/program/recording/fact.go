package recording

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"

	"trace-triage/replay/trace"
)

// A fact is one line that the recorder library wrote. Streams, events, contexts
// and memory are named by the program's own handles and addresses. The format
// is private: the library and this package are released together.
type fact struct {
	Kind string `json:"fact"`

	// Call numbers the driver call. If a failure has the same, the call did nothing.
	Call        uint64 `json:"call"`
	Correlation uint32 `json:"correlation"` // CUPTI's number for the call
	Thread      uint64 `json:"thread"`
	Context     uint64 `json:"context"`
	Stream      uint64 `json:"stream"`
	Event       uint64 `json:"event"`

	ID     uint64 `json:"id"`
	Name   string `json:"name"`
	Detail string `json:"detail"`
	Value  uint64 `json:"value"`

	Blocking bool `json:"blocking"`
	Added    bool `json:"added"`
	Sticky   bool `json:"sticky"`
	TooBig   bool `json:"too_big"`
	Subgroup bool `json:"subgroup"`

	Memory trace.Memory `json:"memory"`
	Dst    uint64       `json:"dst"`
	Src    uint64       `json:"src"`
	Size   int64        `json:"size"`
	// Shape is width, height and depth, then the row and slice pitches of Dst and of Src.
	Shape *[7]wrapping `json:"shape"`
	Fill  hexBytes     `json:"fill"`
	Data  span         `json:"data"`

	Module  trace.ModuleID `json:"module"`
	Image   span           `json:"image"`
	Cubin   span           `json:"cubin"`
	Offsets []int          `json:"offsets"`
	Sizes   []int          `json:"sizes"`

	Site        trace.SiteID `json:"site"`
	Grid        trace.Dim    `json:"grid"`
	Block       trace.Dim    `json:"block"`
	Cluster     trace.Dim    `json:"cluster"`
	Shared      int          `json:"shared"`
	Cooperative bool         `json:"cooperative"`
	Args        hexBytes     `json:"args"`
	Pool        []wrapping   `json:"pool"`
	// Attributes has for each a byte for its id, one for its size, and its value.
	Attributes hexBytes `json:"attributes"`
	// These are the events that a launch fires before it ends.
	ProgrammaticEvent uint64 `json:"programmatic_event"`
	CompletionEvent   uint64 `json:"completion_event"`
	// After lists the earlier nodes of a graph, counted from 0, that a node depends on, and Edges how.
	After []int      `json:"after"`
	Edges []edgeKind `json:"edges"`

	// Place, Forward and Operator are the Origin of cuda/record/call.h.
	Place    uint64     `json:"place"`
	Forward  uint64     `json:"forward"`
	Operator uint64     `json:"operator"`
	Numbers  []wrapping `json:"numbers"`
	Made     []wrapping `json:"made"`
	Schema   uint64     `json:"schema"`
	Values   []wrapping `json:"values"`

	NonBlocking bool     `json:"non_blocking"`
	Priority    int      `json:"priority"`
	Device      int      `json:"device"`
	Driver      int      `json:"driver"`
	Start       wrapping `json:"start"`
	End         wrapping `json:"end"`
}

// A wrapping is an unsigned number that nothing has checked, such as a negative
// pitch of the program's or CUPTI's all ones. Past the range of int64 it is negative.
type wrapping int64

func (w *wrapping) UnmarshalJSON(text []byte) error {
	number, err := strconv.ParseUint(string(text), 10, 64)
	*w = wrapping(number)
	return err
}

// A span is an offset in the spool's data file, and a size.
type span [2]int64

func (s span) size() int64 { return s[1] }

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// readFacts visits the whole lines that start with prefix. What follows the
// last of them is unused room, or a line that a crash cut short.
// Decoding takes most of the time, so all cores do that ahead of the visits.
func readFacts(r io.Reader, prefix string, visit func(*fact) error) error {
	batches, stop := make(chan chan batch, runtime.GOMAXPROCS(0)), make(chan struct{})
	defer func() {
		close(stop)
		for open := true; open; { // until r is no longer read
			_, open = <-batches
		}
	}()
	go func() {
		defer close(batches)
		lines := bufio.NewReaderSize(r, 1<<16)
		for number, more := 1, true; more; {
			b, decoded := readBatch(lines, prefix, &number), make(chan batch, 1)
			more = b.err == nil
			go func() { decoded <- b.decode() }()
			select {
			case batches <- decoded:
			case <-stop:
				return
			}
		}
	}()
	for decoded := range batches {
		b := <-decoded
		for i, f := range b.facts {
			if err := visit(f); err != nil {
				return fmt.Errorf("line %d: %w", b.numbers[i], err)
			}
		}
		if b.err != nil && !errors.Is(b.err, io.EOF) {
			return b.err
		}
	}
	return nil
}

// A batch is some lines with their numbers, and the error that follows them.
type batch struct {
	lines   [][]byte
	numbers []int
	facts   []*fact
	err     error
}

func readBatch(lines *bufio.Reader, prefix string, number *int) (b batch) {
	const size = 256
	for ; len(b.lines) < size; *number++ {
		var line []byte
		if line, b.err = lines.ReadBytes('\n'); b.err != nil {
			break
		}
		if bytes.HasPrefix(line, []byte(prefix)) {
			b.lines, b.numbers = append(b.lines, line), append(b.numbers, *number)
		}
	}
	return b
}

func (b batch) decode() batch {
	for i, line := range b.lines {
		f := new(fact)
		if err := json.Unmarshal(line, f); err != nil {
			b.err = fmt.Errorf("line %d: %w", b.numbers[i], err)
			break
		}
		b.facts = append(b.facts, f)
	}
	return b
}
