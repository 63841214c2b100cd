//go:build gpu

package gputest

import (
	"path/filepath"
	"testing"
)

func TestReplayOneBlock(t *testing.T) {
	dir := filepath.Join(folder(t), "trace")
	traceTriage(t, "record", "-o", dir, "--", program(t, "conv_last_row")).exits(t, 1)
	want := finding{"invalid-address", "blur", "conv_last_row.cu", bugLine(t, "conv_last_row.cu")}

	t.Run("faults with its own coordinates", func(t *testing.T) {
		replayed := traceTriage(t, "replay", "--json", "--block", "7,312,0", dir).exits(t, 1)
		expectCause(t, decode[diagnosis](t, replayed), want)
		if got := decode[struct{ Cause struct{ Block [3]int } }](t, replayed).Cause.Block; got != [3]int{7, 312, 0} {
			t.Errorf("the block is %v", got)
		}
	})
	t.Run("leaves the others out", func(t *testing.T) {
		traceTriage(t, "replay", "--block", "7,311,0", dir).exits(t, 3).prints(t, "no fault was found")
	})
	t.Run("under cuda-gdb", func(t *testing.T) {
		needs(t, "cuda-gdb")
		debugger := command{argv: []string{binary, "replay", "--gdb", "--block", "300,312,0", dir}, stdin: "quit\n"}
		debugger.run(t).exits(t, 0).prints(t, "Warp Illegal Address", "block (300,312,0)")
	})
}
