package shrink

import (
	"strings"
	"testing"

	"trace-triage/parser/cause"
)

func TestTheStoryTellsALoopOnce(t *testing.T) {
	step := func(kernel, value string) Link {
		link := Link{Kernel: kernel, Buffer: "buf1", Elements: 256}
		if value != "" {
			link.Bad = &Value{"buf1", 7, value}
		}
		return link
	}
	for want, chain := range map[string][]Link{
		"step wrote buf1[7] = -2, and use faults on it.":                                 {step("step", "8"), step("step", ""), step("step", "-2")},
		"seed wrote buf1[7] = 8. step wrote buf1[7] = -2, and use faults on it.":         {step("seed", "8"), step("step", "-2")},
		"step wrote buf1[7] = 8, and use faults on it. step wrote 256 elements of buf1.": {step("step", "8"), step("step", ""), step("step", "")},
	} {
		result := &Result{Diagnosis: &cause.Diagnosis{Cause: &cause.Finding{Kernel: "use"}}, Chain: chain}
		if got := strings.Join(result.story(), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
