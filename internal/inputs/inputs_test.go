package inputs

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/progress"
	"trace-triage/minimize"
)

func TestParseParam(t *testing.T) {
	for text, want := range map[string]Param{
		"M=97":           {"M", 97, 1, 1},
		"n_2=0..0":       {"n_2", 0, 0, 1},
		"M=4096:16":      {"M", 4096, 16, 16},
		"M=3..99:8":      {"M", 99, 3, 8},
		"shift=-9..-1:4": {"shift", -1, -9, 4},
	} {
		got, err := ParseParam(text)
		if err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
		for value := want.Least; value <= want.Start; value += want.Step {
			if back := want.value(want.steps(value)); back != value {
				t.Errorf("%s: %d came back as %d", text, value, back)
			}
		}
	}
	for _, text := range []string{"", "M", "=3", "M=", "M=0", "M=-4", "M=9..3", "M=1..8:2", "M=8:0", "M=1e3", "a b=3", "M=99999999999999999999"} {
		if got, err := ParseParam(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestSubstituteKeepsWordsWhole(t *testing.T) {
	got := Substitute([]string{"{M}x{MN}", "{lines}", "{print $1}"}, map[string]string{"M": "1", "MN": "2", "lines": "a b/{M}"})
	if want := []string{"1x2", "a b/{M}", "{print $1}"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestShape(t *testing.T) {
	for _, pair := range [][2]string{
		{"wrong at 9696", "wrong at 0"},
		{"got -1.5e-3 at 0x7ffe12", "got 2 at 0x1"},
		{"bad shape (3, 4, 5)", "bad shape (1)"},
		{"12 mismatches in 3 values", "1 mismatch in 1 value"},
		{"cannot parse /tmp/tmpk3x_q/a", "cannot parse /tmp/tmpzzy/a"},
		{"input.cu:90: error: no", "input.cu:2: error: no"},
		{"Sat Dec 26 11:59 PM ./tmp.RVwMCSVxFx: broke", "Sun Jan 3 12:00 AM ./tmp.84EBVa1eta: broke"},
		{"E1226 23:59:59 job 0f8fad5b-d9cb-469f-a165-70867728950e", "E1227 00:00:01 job 7c9e6679-7425-40de-944b-e07fc1f90ae7"},
		{"/tmp/a1/tmpk3x_qab.py:4: no", "/tmp/zz/tmpzzyabcd.py:4: no"},
		{"max error 12.5 (limit 1)", "max error 3.25 (limit 1)"},
		{"residual is nan, limit -inf", "residual is nan,   limit -inf"},
	} {
		if a, b := shape(pair[0], "input.cu"), shape(pair[1], "input.cu"); a != b {
			t.Errorf("%q and %q differ", a, b)
		}
	}
	for _, pair := range [][2]string{
		{"wrong at 3", "too small: 3"},
		{"check failed at solver.cu:12", "check failed at solver.cu:30"},
		{"check failed at /tmp/work/solver.cu:12", "check failed at /tmp/work/solver.cu:30"},
		{"Died at j.pl line 2.", "Died at j.pl line 3."},
		{"error 700: stop", "error 2: stop"},
		{"CUDA error 700", "CUDA error 716"},
		{"error E1001", "error E1002"},
		{"failed with code 700", "failed with code 2"},
		{"KeyError: 'mesh'", "KeyError: 'steps'"},
		{"residual is nan", "residual is 3"},
	} {
		if shape(pair[0], "input.cu") == shape(pair[1], "input.cu") {
			t.Errorf("%q have one shape", pair)
		}
	}
}

func TestLinesKeepTheirBytes(t *testing.T) {
	for _, c := range []struct {
		mark  string
		lines []string
	}{
		{"", nil},
		{"", []string{"\n"}},
		{"", []string{"a\r\n", "\n", "\xff\x00\n", "last"}},
		{"\xef\xbb\xbf", []string{"a\n", "b\n"}},
		{"\xff\xfe", nil},
		{"\xff\xfe", []string{"a\x00\r\x00\n\x00", "\n\x01\x01\n\x00\x01\n\x00", "cut"}},
		{"\xfe\xff", []string{"\x00a\x00\n", "\x01\x00\n\x01\x00\n"}},
	} {
		content := []byte(c.mark + strings.Join(c.lines, ""))
		file := lineFile{content: content, starts: lineStarts(content)}
		if file.count() != len(c.lines) {
			t.Fatalf("%q has %d lines", content, file.count())
		}
		for i, line := range c.lines {
			if got := string(file.text(minimize.Of(i))); got != c.mark+line {
				t.Errorf("line %d of %q is %q", i, content, got)
			}
		}
	}
}

func TestCaptureKeepsBothEndsOfAFlood(t *testing.T) {
	var c capture
	fmt.Fprintln(&c, "first")
	for range 5 * keptEnd >> 20 {
		_, _ = c.Write(make([]byte, 1<<20))
	}
	fmt.Fprint(&c, "last")
	if text := c.text(); !bytes.HasPrefix(text, []byte("first\n")) || !bytes.HasSuffix(text, []byte("last\n")) || len(text) > 3*keptEnd+100 {
		t.Errorf("kept %d bytes", len(text))
	}
}

// needy fails when its input has three marked lines and the next number in its
// file of dice is below the rate. It counts its runs by the lines of a log.
const needy = `BEGIN { while ((getline line < (dir "/runs")) > 0) run++; for (i = 0; i <= run; i++) getline roll < (dir "/dice") }
/needed/ { found++ }
END { print "run" >> (dir "/runs"); if (found == 3 && roll < rate) { print "wrong after " NR " lines"; exit 1 } }`

// reduceThreeOfAThousand returns how often the command ran, and whether exactly the needed lines are left.
func reduceThreeOfAThousand(t testing.TB, seed uint64, rate float64) (runs int, exact bool) {
	t.Helper()
	if _, err := exec.LookPath("awk"); err != nil {
		t.Skip("the program under test is written in awk, which is not installed")
	}
	random, dir := rand.New(rand.NewPCG(seed, 6)), t.TempDir()
	lines := slices.Repeat([]string{"filler\n"}, 1000)
	for _, index := range random.Perm(len(lines))[:3] {
		lines[index] = "needed\n"
	}
	var dice []string
	for range 5000 {
		dice = append(dice, fmt.Sprintf("%.6f\n", random.Float64()*0.999999))
	}
	for name, content := range map[string][]string{"input": lines, "dice": dice} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(content, "")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	line := progress.Start(io.Discard)
	defer line.Close()
	result, err := Minimize(t.Context(), Options{
		Command: []string{"awk", "-v", "dir=" + dir, "-v", fmt.Sprint("rate=", rate), needy, "{lines}"},
		Lines:   filepath.Join(dir, "input"), Out: filepath.Join(dir, "out"), Progress: line,
	})
	if err != nil {
		t.Fatal(err)
	}
	log, _ := os.ReadFile(filepath.Join(dir, "runs"))
	if runs = bytes.Count(log, []byte("\n")); runs != result.Trials {
		t.Errorf("the command ran %d times, and the result says %d", runs, result.Trials)
	}
	reduced, _ := os.ReadFile(result.File)
	return runs, string(reduced) == strings.Repeat("needed\n", 3) && result.Minimal && result.Flaky == (rate < 1)
}

func TestThreeLinesOfAThousand(t *testing.T) {
	for rate, limit := range map[float64]int{1: 38, 0.3: 600} {
		if runs, exact := reduceThreeOfAThousand(t, 1, rate); runs > limit || !exact {
			t.Errorf("rate %v: %d runs, exact: %v", rate, runs, exact)
		}
	}
}

// BenchmarkThreeLinesOfAThousand counts the runs of a real command, all told, over 50 seeds.
func BenchmarkThreeLinesOfAThousand(b *testing.B) {
	const seeds = 50
	for _, rate := range []float64{1, 0.3} {
		b.Run(fmt.Sprint("rate_", rate), func(b *testing.B) {
			for b.Loop() {
				var counts []int
				good := 0
				for seed := range uint64(seeds) {
					runs, exact := reduceThreeOfAThousand(b, seed, rate)
					if counts = append(counts, runs); exact && runs <= 600 {
						good++
					}
				}
				slices.Sort(counts)
				b.ReportMetric(float64(counts[seeds/2]), "median-runs")
				b.ReportMetric(float64(counts[seeds-1]), "most-runs")
				b.ReportMetric(100*float64(good)/seeds, "%exact-within-600")
			}
		})
	}
}
