package parser

import (
	"fmt"
	"strconv"
)

// A Dim3 is a thread or block index, or the size of a block or grid.
type Dim3 [3]int

func (d Dim3) String() string { return fmt.Sprintf("(%d,%d,%d)", d[0], d[1], d[2]) }

// An Address is a device or host address. In JSON it is a hexadecimal string,
// because many readers round numbers above 2^53.
type Address uint64

func (a Address) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*a = Address(value)
	return err
}

// A Frame is one function on a device, host or Python stack. Any field can be missing.
type Frame struct {
	Function string `json:"function,omitempty" xml:"func"` // as logged, so perhaps mangled
	File     string `json:"file,omitempty"     xml:"path"`
	Line     int    `json:"line,omitempty"     xml:"line"`
	Module   string `json:"module,omitempty"   xml:"module"` // host frames only
}

// An Allocation is a buffer that a tool names.
type Allocation struct {
	Base Address `json:"base"`
	Size uint64  `json:"size"`
	Name string  `json:"name,omitempty"` // given through NVTX
}

// An Access is the direction of a memory operation.
type Access string

// The directions.
const (
	Read   Access = "read"
	Write  Access = "write"
	Atomic Access = "atomic"
)

// A Space is a kind of device memory.
type Space string

// The memory spaces.
const (
	Global Space = "global"
	Shared Space = "shared"
	Local  Space = "local"
)
