package worker

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"trace-triage/replay/trace"
)

// An AssertCatcher runs code whose failed asserts end only their own threads. The driver's handler would
// end the context, and a new process costs as much as a thousand trials.
type AssertCatcher interface {
	// LoadCatching is like Load. Where it cannot catch the asserts of some code, those fail as usual.
	LoadCatching(code []byte) (Module, error)
	// Caught returns the asserts that have failed since the last call, or some of very many.
	Caught() ([]FailedAssert, error)
}

// A FailedAssert is one thread's.
type FailedAssert struct {
	File, Function, Expression string
	Line                       int
	Block, Thread              trace.Dim
}

// String is the line that the driver prints.
func (a FailedAssert) String() string {
	return fmt.Sprintf("%s:%d: %s: block: [%d,%d,%d], thread: [%d,%d,%d] Assertion `%s` failed.\n", a.File, a.Line, a.Function,
		a.Block[0], a.Block[1], a.Block[2], a.Thread[0], a.Thread[1], a.Thread[2], a.Expression)
}

// errCaught ends a trial as the driver would have.
var errCaught = &DriverError{Name: "CUDA_ERROR_ASSERT", Text: "device-side assert triggered"}

// reportCaught prints the asserts that a launch failed, in the order of its threads.
func (t *trial) reportCaught(launch *trace.KernelLaunch) error {
	if launch == nil || !t.request.CatchAsserts {
		return nil
	}
	failed, err := t.device.Caught()
	if err != nil || len(failed) == 0 {
		return err
	}
	slices.SortFunc(failed, func(a, b FailedAssert) int {
		return cmp.Or(cmp.Compare(launch.Grid.Index(a.Block), launch.Grid.Index(b.Block)),
			cmp.Compare(launch.Block.Index(a.Thread), launch.Block.Index(b.Thread)))
	})
	var text strings.Builder
	for _, assert := range failed {
		text.WriteString(assert.String())
	}
	_, err = os.Stdout.WriteString(text.String())
	return cmp.Or[error](err, t.releaseAll(), errCaught)
}
