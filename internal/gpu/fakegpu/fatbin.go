package fakegpu

import (
	"encoding/binary"

	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/internal/gpu/gpucode/ptx"
)

// Fatbin packs cubins and PTX, without compression.
func Fatbin(codes ...[]byte) []byte {
	le := binary.LittleEndian
	var entries []byte
	for _, code := range codes {
		header, kind, target := make([]byte, 64), uint16(1), ptx.TargetOf(code)
		if machine, err := cubin.TargetOf(code); err == nil {
			kind, target = 2, machine
		}
		le.PutUint16(header, kind)
		le.PutUint32(header[4:], uint32(len(header)))
		le.PutUint64(header[8:], uint64(len(code)))
		le.PutUint32(header[28:], uint32(target.SM))
		entries = append(append(entries, header...), code...)
	}
	return append(le.AppendUint64([]byte{0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0}, uint64(len(entries))), entries...)
}
