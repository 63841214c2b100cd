package parser

import (
	"strconv"
	"strings"
)

// What the driver prints: the progress of a GPU core dump, and Xid lines.

func driverRules() []*rule {
	return []*rule{
		opening[coredumpLine](anywhere, "coredump: "),
		opening[xidLine](anywhere, "NVRM: Xid", "Xid (PCI", "SXid (PCI"),
		opening[offBusLine](anywhere, "fallen off the bus"),
	}
}

// coredump: Detected an exception of type CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS (14)
// coredump:   #0	0x7fbcef7ac260	_Z5touchPi
type coredumpLine struct {
	Detected bool `parser:"'coredump' ':' ( @'Detected' 'an' 'exception' 'of' 'type'"`
	Type     text `parser:"  @Word?"`
	Numbered bool `parser:"  @'('?"`
	Function text `parser:"| '#' Number Number @(~('[' Number ':')+)"`
	File     text `parser:"| 'Writing' 'ELF' 'file' 'to' @(~('[' Number ':')+) )"`
}

func (s *coredumpLine) unfinished() bool { return s.Detected && !s.Numbered }

func (s *coredumpLine) apply(a *assembler, l *line) {
	switch e, _ := a.open.(*Exception); {
	case s.Detected:
		a.exception(Coredump, unnamed).Name = exceptionName(l.text(s.Type))
	case s.File != nil:
		a.finish()
		a.notice(CoreDump, l.text(s.File))
	case e != nil && e.Tool == Coredump:
		a.extend()
		// The name is a symbol. Where line breaks were lost, other text follows it.
		function := l.text(s.Function)
		if symbol, _, _ := strings.Cut(function, " "); symbol != "NVIDIA" && !strings.Contains(function, "::") && !strings.HasSuffix(function, ")") {
			function = symbol
		}
		e.Stack = pushFrame(e.Stack, Frame{Function: function})
	}
}

// exceptionName spells CUDBG_EXCEPTION_WARP_ASSERT as cuda-gdb does: Warp Assert.
func exceptionName(constant string) string {
	words := strings.FieldsFunc(strings.TrimPrefix(constant, "CUDBG_EXCEPTION_"), func(c rune) bool { return c == '_' })
	for i, word := range words {
		words[i] = word[:1] + strings.ToLower(word[1:])
	}
	return strings.Join(words, " ")
}

// NVRM: Xid (PCI:0000:01:00): 31, pid=4242, name=app, Ch 00000008, intr 00000000. MMU Fault: ... faulted @ 0x7f00_00200000. ...
type xidLine struct {
	Switch  bool   `parser:"('NVRM' ':')? ('Xid' | @'SXid')"`
	Bus     text   `parser:"'(' ('PCI' ':')? @(~')'+) ')' ':'"`
	Code    number `parser:"@Number ','? ('pid' '=' ~','+ ',')?"`
	Process text   `parser:"('name' '=' @(~','+) ',')?"`
	Text    text   `parser:"@(~EOF+)?"`
}

func (s *xidLine) apply(a *assembler, l *line) {
	xid := &Xid{Span: a.here(), Code: l.int(&s.Code), Switch: s.Switch, Bus: l.text(s.Bus), Text: l.text(s.Text)}
	if s.Switch {
		xid.Rank = "" // "nvidia-nvswitch0:" only looks like one
	}
	if process := l.text(s.Process); process != "<unknown>" {
		xid.Process = process
	}
	if _, rest, found := strings.Cut(xid.Text, "faulted @ "); found {
		digits, _, _ := strings.Cut(rest, ".")
		address, _ := strconv.ParseUint(digits, 0, 64) // zero if it is cut; the underscore is Go's syntax too
		xid.Address = Address(address)
		for _, access := range []Access{Read, Write, Atomic} {
			if strings.Contains(rest, "_"+strings.ToUpper(string(access))) {
				xid.Access = access
			}
		}
	}
	a.emit(xid)
}

// NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.
type offBusLine struct {
	Text text `parser:"@('fallen' 'off' 'the' 'bus')"`
}

// apply reports it as Xid 79, which some drivers leave out.
func (s *offBusLine) apply(a *assembler, l *line) {
	if strings.Contains(l.raw, "NVRM") {
		a.emit(&Xid{Span: a.here(), Code: 79, Text: "GPU has " + l.text(s.Text)})
	}
}
