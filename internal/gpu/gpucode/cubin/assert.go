package cubin

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// RedirectAsserts returns a cubin whose failed asserts call the function at an address, in the place of the driver's.
//
// No instruction changes. A kernel loads that function's address from constant bank 4, where the driver puts it by a
// relocation. So the relocation goes, and the bank gets the address. A cubin that calls it in another way stays as it is.
func RedirectAsserts(cubin []byte, handler uint64) ([]byte, error) {
	const address64 = 2 // R_CUDA_64
	f, err := open(cubin)
	if err != nil {
		return nil, err
	}
	symbol := 1 + slices.IndexFunc(f.symbols, func(s elf.Symbol) bool { return s.Name == "__assertfail" && s.Section == elf.SHN_UNDEF })
	bank := f.content(f.named[".nv.constant4"])
	for prefix, entrySize := range relocationSizes {
		section := f.named[prefix+".nv.constant4"]
		table := f.content(section)
		for at := 0; symbol != 0 && at+entrySize <= len(table); at += entrySize {
			slot, _, fits := cut(bank, le.Uint64(table[at:]), 8)
			if le.Uint64(table[at+8:]) != elf.R_INFO(uint32(symbol), address64) || !fits {
				continue
			}
			le.PutUint64(slot, handler)
			copy(table[at:], table[at+entrySize:])
			f.shortened[section] = uint64(len(table) - entrySize)
			return f.bytes()
		}
	}
	return cubin, nil
}

// relocationSizes are those of a table's entries, by the prefix of its name. Both kinds begin with an offset and an info.
var relocationSizes = map[string]int{".rel": binary.Size(elf.Rel64{}), ".rela": binary.Size(elf.Rela64{})} //nolint:misspell // ELF's name
