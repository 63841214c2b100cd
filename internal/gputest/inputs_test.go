//go:build gpu

package gputest

import (
	"maps"
	"testing"
)

type shrunkParams struct {
	Cause   finding
	Params  map[string]int
	Trials  int
	Minimal bool
}

func TestParamsOfAWrongProductFallToOne(t *testing.T) {
	got := decode[shrunkParams](t, traceTriage(t, "minimize", "--json", "--param", "M=97", "--param", "N=101", "--param", "K=127",
		"--", program(t, "matmul_tail"), "{M}", "{N}", "{K}").exits(t, 0))
	if !maps.Equal(got.Params, map[string]int{"M": 1, "N": 1, "K": 1}) || !got.Minimal || got.Cause.Kind != "program-failure" {
		t.Errorf("got %+v", got)
	}
	t.Logf("%d runs", got.Trials)
}

func TestParamsShrinkUnderASanitizer(t *testing.T) {
	got := decode[shrunkParams](t, traceTriage(t, "minimize", "--json", "--tool", "memcheck", "--param", "STEPS=50",
		"--", program(t, "poisoned_index"), "{STEPS}").exits(t, 0))
	if got.Params["STEPS"] != 1 || got.Cause.site() != (finding{"invalid-address", "gather", "poisoned_index.cu", 21}) {
		t.Errorf("got %+v", got)
	}
}
