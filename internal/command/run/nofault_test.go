package run

import (
	"strings"
	"testing"

	"trace-triage/internal/program/tool"
)

func TestOnlyACoreDumpByItselfMissesALateFault(t *testing.T) {
	const gap = "does not reach and a fault in a kernel's last instruction just before the program ends."
	for _, c := range []struct {
		tools  []tool.Tool
		misses bool
	}{
		{[]tool.Tool{tool.Coredump}, true},
		{[]tool.Tool{tool.GDB, tool.Coredump}, false},
		{[]tool.Tool{tool.Memcheck}, false},
		{nil, false},
	} {
		if got := uncovered(c.tools); strings.HasSuffix(got, gap) != c.misses {
			t.Errorf("%v: %s", c.tools, got)
		}
	}
}
