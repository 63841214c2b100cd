package fakegpu

import (
	"bytes"
	"slices"

	"trace-triage/internal/worker"
	"trace-triage/replay/trace"
)

// Capacity is the simulated GPU's memory in bytes.
const Capacity = 64 << 20

// memory never hands an address out twice, and leaves a gap after each allocation.
type memory struct {
	next        worker.Address
	allocations []*allocation
}

type allocation struct {
	start   worker.Address
	content []byte
	written []bool
}

func (m *memory) FreeBytes() (int64, error) {
	free := int64(Capacity)
	for _, a := range m.allocations {
		free -= int64(len(a.content))
	}
	return free, nil
}

func (m *memory) Alloc(buffer trace.Buffer) (worker.Address, error) {
	start := m.next
	m.next += worker.Address(buffer.Size+1023) &^ 511
	if buffer.Memory == trace.Virtual {
		return start, nil
	}
	return start, m.Map(start, buffer.Size)
}

func (m *memory) Map(at worker.Address, size int64) error {
	if free, _ := m.FreeBytes(); size > free {
		return &worker.DriverError{Name: "CUDA_ERROR_OUT_OF_MEMORY", Text: "out of memory"}
	}
	// Fresh memory is not zero, on a real GPU either.
	m.allocations = append(m.allocations, &allocation{at, bytes.Repeat([]byte{0xcd}, int(size)), make([]bool, size)})
	return nil
}

func (m *memory) Free(_ trace.Buffer, at worker.Address) error { return m.Unmap(at, 0) }

func (m *memory) Unmap(at worker.Address, _ int64) error {
	m.allocations = slices.DeleteFunc(m.allocations, func(a *allocation) bool { return a.start == at })
	return nil
}

func (m *memory) Staging(size int64) ([]byte, error) { return make([]byte, size), nil }

// find returns the allocation that holds a range, if any, and the offset in it.
func (m *memory) find(at worker.Address, size int64) (*allocation, int64) {
	for _, a := range m.allocations {
		if offset := int64(at - a.start); offset >= 0 && offset+size <= int64(len(a.content)) {
			return a, offset
		}
	}
	return nil, 0
}

func (m *memory) read(at worker.Address, size int64) []byte {
	a, offset := m.find(at, size)
	return a.content[offset:][:size]
}

func (m *memory) write(at worker.Address, content []byte) {
	a, offset := m.find(at, int64(len(content)))
	for i := range copy(a.content[offset:], content) {
		a.written[offset+int64(i)] = true
	}
}
