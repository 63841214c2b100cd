package cubin

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
)

// The architectures whose instructions are known to be those of sass.go.
const oldestGuarded, newestGuarded = 70, 129

// A GuardError says why a kernel cannot be made to run only chosen blocks.
type GuardError struct {
	Kernel string
	Reason string // a clause about the kernel: "its parameters leave no room for one more"
}

func (e *GuardError) Error() string {
	return fmt.Sprintf("the blocks of %s cannot be chosen: %s", e.Kernel, e.Reason)
}

// Guard returns a cubin in which each of the named kernels takes one more
// parameter, which lists the blocks to run. Every other block exits at once.
// The grid is launched whole, so blockIdx and gridDim stay what they were.
//
// Only a kernel's first instruction moves, so offsets and line numbers stay
// too. Where a kernel cannot be guarded safely the error is a *GuardError.
func Guard(cubin []byte, kernels []string) ([]byte, error) {
	p, err := newPatcher(cubin)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(kernels))) {
		k, err := p.examine(name)
		if err != nil {
			return nil, err
		}
		if err := p.guard(k); err != nil {
			return nil, err
		}
	}
	return p.bytes()
}

// GuardCheck reads a cubin once, and returns a quick test of whether Guard would accept a kernel.
func GuardCheck(cubin []byte) func(kernel string) error {
	p, unreadable := newPatcher(cubin)
	return func(kernel string) error {
		if unreadable != nil {
			return unreadable
		}
		_, err := p.examine(kernel)
		return err
	}
}

// DeviceLaunch matches the functions that launch a kernel from the device. Such a launch would not pass a guard's parameter.
var DeviceLaunch = regexp.MustCompile(`cuda(CDP2)?LaunchDevice`)

// The reasons that hold for PTX too.
const (
	NotDefined         = "its module does not define it"
	LaunchesFromDevice = "its module launches kernels from the device"
)

type patcher struct {
	*file
	sm              int
	symbolOf        map[string]int
	launchesKernels bool
	moduleInfo      attributes // a change to their values changes the file
}

func newPatcher(cubin []byte) (*patcher, error) {
	f, err := open(cubin)
	if err != nil {
		return nil, err
	}
	p := &patcher{file: f, sm: f.target().SM, symbolOf: map[string]int{}}
	for i, symbol := range f.symbols {
		p.symbolOf[symbol.Name] = i + 1
		p.launchesKernels = p.launchesKernels || DeviceLaunch.MatchString(symbol.Name)
	}
	p.moduleInfo, err = parseAttributes(f.content(f.named[".nv.info"]))
	return p, err
}

// A kernel has a section each for its code, its attributes, and its constant bank, which ends with the parameters.
type kernel struct {
	symbol           int
	text, info, bank *elf.Section
	attrs            attributes
	params           params
}

// examine finds the parts of a kernel that can be guarded.
func (p *patcher) examine(name string) (k kernel, err error) {
	k = kernel{symbol: p.symbolOf[name], text: p.named[".text."+name], info: p.named[".nv.info."+name], bank: p.named[".nv.constant0."+name]}
	if reason := p.objection(k); reason != "" {
		return k, &GuardError{name, reason}
	}
	if k.attrs, err = parseAttributes(p.content(k.info)); err != nil {
		return k, err
	}
	k.params = paramsOf(k.attrs, p.symbolOf[k.bank.Name], len(p.content(k.bank)))
	if reason := k.params.objection(p.content(k.bank)); reason != "" {
		return k, &GuardError{name, reason}
	}
	return k, nil
}

// objection returns the reason not to patch a kernel's code, if there is one.
func (p *patcher) objection(k kernel) string {
	code := p.content(k.text)
	switch {
	case p.sm < oldestGuarded || p.sm > newestGuarded:
		return fmt.Sprintf("its machine code is for sm_%d, whose instructions are not known", p.sm)
	case k.symbol == 0 || len(code) == 0:
		return NotDefined
	case len(code)%instructionSize != 0 || p.symbols[k.symbol-1].Value != 0 || len(p.content(k.info)) == 0 || len(p.content(k.bank)) == 0:
		return "its cubin is not laid out as ptxas does it"
	case p.launchesKernels:
		return LaunchesFromDevice
	case firstInstruction(code).dependsOnItsPlace() || p.relocates(k.text, instructionSize):
		return "its first instruction cannot be moved"
	case p.relocates(k.bank, math.MaxUint64):
		return "it uses a texture or surface reference"
	}
	return ""
}

func (p *patcher) guard(k kernel) error {
	at, bank := k.params.base+k.params.declareGuard(&k.attrs), p.content(k.bank)
	code, exitAt := withGuard(p.content(k.text), p.sm, at)
	// Kernels that were written in assembly have no list, and an incomplete one would mislead.
	if exits := k.attrs.find(exitOffsets); exits != nil {
		exits.value = le.AppendUint32(slices.Clip(exits.value), uint32(exitAt))
	}
	if p.sm < 90 { // later, ptxas leaves it out
		k.attrs.set(attribute{formatFlag, ctaidZUsed, make([]byte, 2)})
	}
	p.raiseRegisterCount(k)
	p.grown[k.text], p.grown[k.info] = code, k.attrs.bytes()
	p.grown[k.bank] = append(bank, make([]byte, max(0, at+GuardSize-len(bank)))...)
	return errors.Join(p.resize(k.symbol, len(code)), p.resize(k.params.bankSymbol, len(p.grown[k.bank])))
}

// resize changes the size of a symbol, if it has one: ptxas gives a bank's none, and cuBLAS's own assembler does.
func (p *patcher) resize(symbol, size int) error {
	return editTable(p.content(p.SectionByType(elf.SHT_SYMTAB)), uint64(symbol)*elf.Sym64Size, 1, func(_ int, s *elf.Sym64) {
		if s.Size != 0 {
			s.Size = uint64(size)
		}
	})
}

// relocates reports whether the driver fills in any of the first bytes of a section when it loads the cubin.
func (p *patcher) relocates(section *elf.Section, size uint64) bool {
	for prefix, entrySize := range relocationSizes {
		for entry := range slices.Chunk(p.content(p.named[prefix+section.Name]), entrySize) {
			if len(entry) == entrySize && le.Uint64(entry) < size {
				return true
			}
		}
	}
	return false
}

// raiseRegisterCount changes the count in the module's attributes, and where
// it stands too before sm_90: in the top byte of the section's info.
func (p *patcher) raiseRegisterCount(k kernel) {
	for _, a := range p.moduleInfo {
		if a.id == registerCount && le.Uint32(a.value) == uint32(k.symbol) {
			le.PutUint32(a.value[4:], max(le.Uint32(a.value[4:]), guardRegisters))
		}
	}
	if count := k.text.Info >> 24; count != 0 {
		k.text.Info = max(count, guardRegisters)<<24 | k.text.Info&0xffffff
	}
}
