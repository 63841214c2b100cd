package listing

import (
	"strings"
	"testing"

	"trace-triage/replay/trace"
)

func TestARefusalDoesNotHideAKernelsFault(t *testing.T) {
	refusal := trace.Op{ID: 1, Kind: trace.Failure, Call: "cuLibraryGetKernel", Detail: "CUDA_ERROR_NO_BINARY_FOR_GPU"}
	fault := trace.Op{ID: 2, Kind: trace.Failure, Call: "cuStreamSynchronize", Detail: "CUDA_ERROR_ASSERT"}
	echo := trace.Op{ID: 3, Kind: trace.Failure, Call: "cuMemFree", Detail: "CUDA_ERROR_ASSERT"}
	for _, c := range []struct {
		ops   []trace.Op
		calls []string
	}{
		{nil, nil},
		{[]trace.Op{refusal}, []string{refusal.Call}},
		{[]trace.Op{fault, echo}, []string{fault.Call}},
		{[]trace.Op{refusal, fault, echo}, []string{fault.Call, refusal.Call}},
	} {
		warnings := Summarize(&trace.Trace{Ops: c.ops}).Warnings()
		if len(warnings) != len(c.calls) {
			t.Fatalf("got %q, want a line for each of %q", warnings, c.calls)
		}
		for i, call := range c.calls {
			if !strings.Contains(warnings[i], call) {
				t.Errorf("line %d is %q, want it to name %s", i, warnings[i], call)
			}
		}
	}
}
