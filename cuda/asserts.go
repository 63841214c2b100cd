//go:build cuda

package cuda

import (
	_ "embed"
	"fmt"
	"strings"
	"unsafe"

	"gorgonia.org/cu"

	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/internal/gpu/worker"
	"trace-triage/replay/trace"
)

//go:embed asserts.ptx
var assertHandler string

// A slot is what the handler writes for one thread.
type slot struct {
	Line          uint32
	Block, Thread [3]uint32
	Strings       [2020]byte
}

const slotCount, slotSize = 1023, int64(unsafe.Sizeof(slot{}))

// A catcher is the handler of failed asserts, once it is loaded. Its slots follow one that holds their count.
type catcher struct {
	slots   cu.DevicePtr
	handler uint64
}

func newCatcher() (c catcher, err error) {
	if c.slots, err = cu.MemAlloc((1 + slotCount) * slotSize); err != nil {
		return c, check(err)
	}
	text := strings.NewReplacer("SLOTS_AT", fmt.Sprint(uint64(c.slots)), "SLOT_COUNT", fmt.Sprint(slotCount),
		"SLOT_SIZE", fmt.Sprint(slotSize)).Replace(assertHandler)
	if err := locateHandler(text, c.slots); err != nil {
		return c, fmt.Errorf("loading the handler of asserts: %w", check(err))
	}
	if err := cu.MemcpyDtoH(unsafe.Pointer(&c.handler), c.slots, 8); err != nil {
		return c, check(err)
	}
	return c, c.clear()
}

// locateHandler loads the handler, and stores its address. Only a linked module's functions have one that other modules can call.
func locateHandler(ptx string, result cu.DevicePtr) error {
	fewest := &cu.JITMaxRegisters{Value: 24} // that a kernel has if it calls a function
	link, err := cu.NewLink(fewest)
	if err != nil {
		return err
	}
	defer link.Destroy() //nolint:errcheck // The module is a copy.
	if err := link.AddData(cu.JITInputPTX, ptx+"\x00", "asserts.ptx", fewest); err != nil {
		return err
	}
	code, err := link.Complete()
	if err != nil {
		return err
	}
	loaded, err := cu.LoadData(code)
	if err != nil {
		return err
	}
	locate, err := loaded.Function("locate_note_assert")
	if err != nil {
		return err
	}
	return locate.Launch(1, 1, 1, 1, 1, 1, 0, cu.NoStream, []unsafe.Pointer{unsafe.Pointer(&result)})
}

func (c catcher) clear() error { return check(cu.MemsetD32(c.slots, 0, 1)) }

func (d *device) LoadCatching(code []byte) (_ worker.Module, err error) {
	if !cubin.IsCubin(code) {
		return d.Load(code)
	}
	if d.catcher.handler == 0 {
		if d.catcher, err = newCatcher(); err != nil {
			return nil, err
		}
	}
	if code, err = cubin.RedirectAsserts(code, d.catcher.handler); err != nil {
		return nil, err
	}
	return d.Load(code)
}

func (d *device) Caught() (failed []worker.FailedAssert, _ error) {
	var count uint32
	if d.catcher.handler == 0 {
		return nil, nil
	}
	if err := cu.MemcpyDtoH(unsafe.Pointer(&count), d.catcher.slots, 4); err != nil || count == 0 {
		return nil, check(err)
	}
	slots := make([]slot, min(count, slotCount))
	if err := cu.MemcpyDtoH(unsafe.Pointer(&slots[0]), d.catcher.slots+cu.DevicePtr(slotSize), int64(len(slots))*slotSize); err != nil {
		return nil, check(err)
	}
	dim := func(d [3]uint32) trace.Dim { return trace.Dim{int(d[0]), int(d[1]), int(d[2])} }
	for _, s := range slots {
		texts := append(strings.SplitN(string(s.Strings[:]), "\x00", 4), "", "")
		failed = append(failed, worker.FailedAssert{
			File: texts[0], Expression: texts[1], Function: texts[2], Line: int(s.Line), Block: dim(s.Block), Thread: dim(s.Thread),
		})
	}
	return failed, d.catcher.clear()
}
