package schedule

import (
	"reflect"
	"testing"

	"trace-triage/replay/trace"
)

func TestLocate(t *testing.T) {
	launch, blocking := trace.Op{Kind: trace.Launch}, trace.Op{Kind: trace.Launch, Blocking: true}
	sync := trace.Op{Kind: trace.SyncDevice}
	fails := func(call string, added bool) trace.Op {
		return trace.Op{Kind: trace.Failure, Call: call, Detail: "CUDA_ERROR_ILLEGAL_ADDRESS", Added: added}
	}
	harmless := trace.Op{Kind: trace.Failure, Call: "cuMemAlloc", Detail: "CUDA_ERROR_OUT_OF_MEMORY"}
	for name, test := range map[string]struct {
		ops  []trace.Op
		want FailingInterval
	}{
		"plain": {
			[]trace.Op{launch, sync, harmless, launch, launch, fails("cuMemcpyDtoH", false)},
			FailingInterval{Failure: 5, Reporter: 5, Complete: 0, Pending: []int{3, 4}},
		},
		"synchronised": {
			[]trace.Op{launch, sync, launch, fails("cuCtxSynchronize", true), launch, fails("cuLaunchKernel", false)},
			FailingInterval{Failure: 3, Reporter: 5, Complete: 0, Pending: []int{2}},
		},
		"blocking": {
			[]trace.Op{blocking, blocking, fails("cuLaunchKernel", false)},
			FailingInterval{Failure: 2, Reporter: 2, Complete: 0, Pending: []int{1}},
		},
		"the first launch, unchecked": {
			[]trace.Op{launch, fails("cuCtxSynchronize", true)},
			FailingInterval{Failure: 1, Reporter: Absent, Complete: Absent, Pending: []int{0}},
		},
	} {
		b := newBuilder(t)
		for _, op := range test.ops {
			if op.Kind == trace.Launch {
				b.launch(trace.LegacyStream, "work").Blocking = op.Blocking
			} else {
				b.add(op)
			}
		}
		if got, _ := NewOrder(b.valid()).Locate(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
	if _, found := NewOrder(pipeline(t, 2, 0)).Locate(); found {
		t.Error("a trace without an error has a failing interval")
	}
}
