package schedule

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"trace-triage/replay/trace"
)

// recorded reads the operations of a recording from an H100, kept without its
// blobs and call stacks. The programs are torch_streams.py and "stream_hazards threads".
func recorded(t *testing.T, name string) *trace.Trace {
	t.Helper()
	file, err := os.Open(filepath.Join("testdata", name+".jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := trace.Decode(text, "")
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestRealRunsOfOneProgramAreTheSame(t *testing.T) {
	expectDifferences(t, recorded(t, "torch.original"), recorded(t, "torch.again"))
	expectDifferences(t, recorded(t, "torch.original"), recorded(t, "torch.synced"))
	expectDifferences(t, recorded(t, "threads.original"), recorded(t, "threads.synced"))
}

func TestAChangedGridStandsOutAmongPyTorchsPadding(t *testing.T) {
	changed := recorded(t, "torch.again")
	changed.Ops[launchesOf(changed)[40]].Launch.Grid[1]++
	if got := differences(Compare(recorded(t, "torch.original"), changed)); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
