// Package flight reads the ring in which a watched process keeps its last calls, its graphs and its allocations.
package flight

// These types mirror cuda/watch/ring.h, which says what their fields mean. The format is
// private: the library and this package are released together.

type kind uint32

const (
	launchCall kind = iota + 1
	graphCall
	collectiveCall
	recordEvent
	waitEvent
	syncStream
	syncEvent
	syncDevice
	otherWait
)

type state uint32

const (
	entered state = iota
	returned
	refused
)

const maxWords = 42

type entry struct {
	Number          uint64
	Time            int64
	Context, Stream uint64
	Subject         uint64
	Where           uint64
	Kind            kind
	State           state
	Grid, Block     [3]uint32
	Count           uint32
	Outdated        uint32
	Offsets         [maxWords + 2]uint16
	Words           [8 * maxWords]byte
}

type owner uint32

const (
	driver owner = iota + 1
	pool
)

type block struct {
	Address, Size   uint64
	Made, Freed     int64
	MadeAt, FreedAt uint64
	Owner           owner
	Captured        uint32
}

type header struct {
	PID, Calls    uint64
	Nodes, Blocks uint64
	Facts         uint64
	Error         uint64
	ErrorTime     int64
	ErrorAt       uint64
	Exited        uint64
	Collectives   uint64
	Lost          uint64
	DumpRequested uint32
	DumpTaken     uint32
	Rank          [24]byte
	Trouble       [136]byte
	Collective    entry
}

// The tables' sizes, and where each starts.
const (
	maxCalls, maxNodes, maxBlocks, maxFacts = 1 << 14, 1 << 16, 1 << 18, 12 << 20
	entrySize, blockSize                    = 512, 56

	callsAt  = 256 + entrySize
	nodesAt  = callsAt + maxCalls*entrySize
	blocksAt = nodesAt + maxNodes*entrySize
	factsAt  = blocksAt + maxBlocks*blockSize
)
