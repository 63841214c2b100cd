package cubin

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

var le = binary.LittleEndian

// A file is a cubin whose sections can be given new content.
type file struct {
	*elf.File
	raw     []byte
	header  elf.Header64
	symbols []elf.Symbol // without the null symbol: symbol n is symbols[n-1]
	named   map[string]*elf.Section
	grown   map[*elf.Section][]byte
	// shortened gives the new sizes of sections that lose their ends. Nothing moves for those.
	shortened map[*elf.Section]uint64
}

func open(cubin []byte) (*file, error) {
	f := &file{raw: bytes.Clone(cubin), named: map[string]*elf.Section{}, grown: map[*elf.Section][]byte{}}
	f.shortened = map[*elf.Section]uint64{}
	if _, err := binary.Decode(cubin, le, &f.header); err != nil {
		return nil, errors.New("not a cubin: it is too short")
	}
	// Before CUDA 13 the header's version field holds the toolkit's, which debug/elf refuses.
	const versionAt = 20
	f.raw[versionAt] = byte(elf.EV_CURRENT)
	var err error
	if f.File, err = elf.NewFile(bytes.NewReader(f.raw)); err != nil {
		return nil, fmt.Errorf("not a cubin: %w", err)
	}
	if f.Machine != elf.EM_CUDA || f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB {
		return nil, fmt.Errorf("not a cubin: it is %v code for %v", f.Class, f.Machine)
	}
	if f.symbols, err = f.Symbols(); err != nil {
		return nil, fmt.Errorf("reading a cubin's symbols: %w", err)
	}
	for _, section := range f.Sections {
		f.named[section.Name] = section
	}
	return f, nil
}

// content returns a section's bytes, which may be changed in place.
// A section that is missing, or lies outside the file, has none.
func (f *file) content(section *elf.Section) []byte {
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil
	}
	content, _, _ := cut(f.raw, section.Offset, section.FileSize)
	return slices.Clip(content)
}

// bytes returns the file as it now is. All that follows a section that has
// grown moves by a multiple of every alignment.
func (f *file) bytes() ([]byte, error) {
	const maxAlignment = 1 << 16
	alignment := uint64(8)
	for _, section := range f.Sections {
		if section.Type != elf.SHT_NOBITS {
			alignment = max(alignment, min(section.Addralign, maxAlignment))
		}
	}
	var (
		out    = make([]byte, 0, len(f.raw)+len(f.raw)/16)
		ends   = []uint64{0} // where each grown section ended,
		shifts = []uint64{0} // and how far that point has moved
	)
	for _, section := range slices.SortedFunc(maps.Keys(f.grown), func(a, b *elf.Section) int { return cmp.Compare(a.Offset, b.Offset) }) {
		from, content := ends[len(ends)-1], f.grown[section]
		if section.Offset < from || uint64(len(content)) < section.FileSize {
			return nil, errors.New("the cubin's sections are damaged")
		}
		growth := uint64(len(content)) - section.FileSize
		out = append(append(out, f.raw[from:section.Offset]...), content...)
		out = append(out, make([]byte, roundUp(growth, alignment)-growth)...)
		end := section.Offset + section.FileSize
		ends, shifts = append(ends, end), append(shifts, uint64(len(out))-end)
	}
	out = append(out, f.raw[ends[len(ends)-1]:]...)
	return out, f.writeHeaders(out, func(offset uint64) uint64 {
		after, _ := slices.BinarySearch(ends, offset+1)
		return offset + shifts[max(after, 1)-1]
	})
}

func (f *file) writeHeaders(out []byte, moved func(offset uint64) uint64) error {
	header := f.header
	header.Shoff, header.Phoff = moved(header.Shoff), moved(header.Phoff)
	return errors.Join(
		editTable(out, 0, 1, func(_ int, h *elf.Header64) { *h = header }),
		editTable(out, header.Shoff, len(f.Sections), func(i int, h *elf.Section64) {
			h.Off, h.Info = moved(h.Off), f.Sections[i].Info
			if content, ok := f.grown[f.Sections[i]]; ok {
				h.Size = uint64(len(content))
			} else if size, ok := f.shortened[f.Sections[i]]; ok {
				h.Size = size
			}
		}),
		editTable(out, header.Phoff, len(f.Progs), func(_ int, h *elf.Prog64) {
			growth := moved(h.Off+h.Filesz) - moved(h.Off) - h.Filesz
			h.Off, h.Filesz, h.Memsz = moved(h.Off), h.Filesz+growth, h.Memsz+growth
		}),
	)
}

// editTable changes each of the count records at an offset.
func editTable[Record any](data []byte, offset uint64, count int, edit func(int, *Record)) error {
	records := make([]Record, count)
	table, _, _ := cut(data, offset, uint64(binary.Size(records)))
	if _, err := binary.Decode(table, le, records); err != nil {
		return fmt.Errorf("a table of the cubin is cut short: %w", err)
	}
	for i := range records {
		edit(i, &records[i])
	}
	_, err := binary.Encode(table, le, records)
	return err
}

func roundUp[N int | uint64](n, multiple N) N { return (n + multiple - 1) / multiple * multiple }
