package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"

	"trace-triage/internal/gpu/fakegpu"
)

// answers runs the command, and checks its exit status and that it says each text, however that is wrapped.
func answers(t *testing.T, status int, args []string, texts ...string) {
	t.Helper()
	var stdout, stderr strings.Builder
	got := Main(args, nil, &stdout, &stderr)
	t.Logf("%v\n%s%s", args, &stdout, &stderr)
	said := strings.Join(strings.Fields(stdout.String()+stderr.String()), " ")
	if missing := slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(said, text) }); got != status || len(missing) > 0 {
		t.Errorf("got exit status %d, want %d; it does not say %q", got, status, missing)
	}
}

func diffValues(args ...string) []string { return append([]string{"diff", "--values"}, args...) }

func TestValuesOfTwoBuilds(t *testing.T) {
	fakegpu.Install(t)
	reference := saved(t, "", stencil)
	found := []string{"blur #8 is the first whose values differ by more than rounding", "only in columns 96 to 98 of 100",
		"the 6 blocks with x = 6", "7 different only in rounding"}
	picture := filepath.Join(t.TempDir(), "values.html")
	answers(t, 1, diffValues("--html", picture, reference, saved(t, "fast bug", stencil)), found...)
	if page, _ := os.ReadFile(picture); strings.Count(string(page), `<circle class="wrong"`) != 1 ||
		strings.Count(string(page), "<circle") != 24 || strings.Count(string(page), "<title>block (6,") != 6 {
		t.Errorf("the page lacks a point for each step, or the blocks:\n%s", page)
	}
	answers(t, 1, diffValues("--module", rebuilt(t, "fast bug"), reference), append(found, "minimize --against")...)
	answers(t, 0, diffValues(reference, saved(t, "fast", stencil)), "apart from rounding")
	answers(t, 0, diffValues(reference, reference), "identical")
	answers(t, 1, diffValues("--rtol", "0", "--atol", "0", reference, saved(t, "fast", stencil)), "blur #1 is the first")
	answers(t, 0, diffValues("--atol", "10", reference, saved(t, "fast bug", stencil)))
}

func TestValuesOfDifferentKernels(t *testing.T) {
	fakegpu.Install(t)
	for _, kernels := range [][2]string{{naive, tiled}, {naiveHalf, tiledHalf}} {
		for _, length := range []int{40, 1001} {
			reference := saved(t, "", product(kernels[0], length))
			answers(t, 0, diffValues(reference, saved(t, "", product(kernels[1], length))))
			answers(t, 1, diffValues(reference, saved(t, "bug", product(kernels[1], length))), "tiled #1 is the first")
		}
	}
}

func TestValuesInAPool(t *testing.T) {
	fakegpu.Install(t)
	answers(t, 1, diffValues(saved(t, "", layers("softmax", true)), saved(t, "", layers("padded_softmax", true))),
		"/app/train.py:4: padded_softmax #3 is the first", "float32[4, 25]", "They are all too small, by 2")
	untyped := []string{saved(t, "", layers("softmax", false)), saved(t, "", layers("padded_softmax", false))}
	answers(t, 3, diffValues(untyped...), "their type is not known", "--element")
	answers(t, 1, diffValues(append(untyped, "--element", "f32", "--shape", "4,25")...), "padded_softmax #3 is the first", "float32[4, 25]")
}

func oneLaunch(kernel string, argument int) func(*fakegpu.Program) {
	return func(p *fakegpu.Program) {
		out := p.Alloc(8)
		p.Launch(kernel, 1, 8, out, argument)
		p.ReadBack(out)
	}
}

func TestValuesThatVaryAreSetAside(t *testing.T) {
	fakegpu.Install(t)
	answers(t, 0, diffValues(saved(t, "", oneLaunch("_Z6jitterPfl", 0)), saved(t, "new", oneLaunch("_Z6jitterPfl", 0))), "varies")
}

func TestValuesOfTermsThatCancel(t *testing.T) {
	fakegpu.Install(t)
	write := func(p *fakegpu.Program) {
		terms, elements := p.Alloc(64), randomFloats(1, 64, 1)
		elements[1] = elements[0]
		p.Upload(terms, elements)
		p.Launch("_Z6cancelPfPKf", 8, 8, p.Alloc(64), terms)
	}
	answers(t, 0, diffValues(saved(t, "", write), saved(t, "fast", write)), "apart from rounding")
}

func TestOneWrongIntegerIsFoundAnywhere(t *testing.T) {
	fakegpu.Install(t)
	for seed := range uint64(9) {
		random := rand.New(rand.NewPCG(seed, 3))
		blocks, how := 2+random.IntN(40), int(seed%3)
		badLaunch, element := random.IntN(6), random.IntN(4*blocks)
		write := func(p *fakegpu.Program) {
			counts := p.Alloc(4 * blocks)
			for launch := range 6 {
				p.Launch("_Z5countPill", blocks, 4, counts, map[bool]int{true: element, false: -1}[launch == badLaunch], how)
			}
		}
		found := []string{fmt.Sprintf("count #%d is the first", badLaunch+1), fmt.Sprintf("The worst is at [%d]", element)}
		answers(t, 1, diffValues(saved(t, "", write), saved(t, "bug", write)), [][]string{
			append(found, "It was never written"),
			append(slices.Clone(found), fmt.Sprintf("only block (%d,0,0)", element/4)),
			{"fails: ", fmt.Sprintf("from count #%d", badLaunch+1)},
		}[how]...)
	}
}

func TestValuesUnderATool(t *testing.T) {
	fakegpu.Install(t)
	under := func(fraction int) []string {
		return []string{"diff", "--instrument", "memcheck", saved(t, "", oneLaunch("_Z6uneasyPfl", fraction))}
	}
	answers(t, 0, under(1<<22), "differ only in rounding under memcheck")
	answers(t, 1, under(4), "uneasy gives another result under memcheck", "too large, by 25%")
}

func TestValuesRefuseBadFlags(t *testing.T) {
	for flags, says := range map[string]string{
		"--values a": "two traces, or one and --module", "--values --module m a b": "two traces, or one and --module",
		"--module m a b": "goes with --values", "--rtol 1 a b": "go with --values", "--values --prove a b": "neither",
		"--values --atol -1 a b": "from 0 up", "--values --rtol NaN a b": "from 0 up", "--values --element f8 a b": `not "f8"`,
		"--values --shape 3,0 a b": "size of each axis", "--values -- ./app": "record each program first",
	} {
		answers(t, 2, append([]string{"diff"}, strings.Fields(flags)...), says)
	}
}

func TestMinimizeAgainstAnotherBuild(t *testing.T) {
	fakegpu.Install(t)
	recorded, out := saved(t, "", stencil), filepath.Join(t.TempDir(), "out")
	buggy, fixed := rebuilt(t, "fast bug"), rebuilt(t, "fast")
	answers(t, 0, []string{"minimize", "--against", buggy, "-o", out, recorded},
		"the two builds disagree in kernel blur", "launches 24 1 blocks 714 1", "blur block (6,0,0) of grid (7,6,1)", "replay --module "+buggy)
	answers(t, 1, []string{"replay", "--module", buggy, out}, "the two builds disagree")
	answers(t, 0, []string{"replay", "--module", fixed, out}, "agree, apart from rounding")
	answers(t, 3, []string{"replay", out}, "--module")
	if makefile, err := os.ReadFile(filepath.Join(out, "Makefile")); !strings.Contains(string(makefile), "--rebuilt") {
		t.Errorf("the reproducer does not run both builds: %v", err)
	}
	answers(t, 3, []string{"minimize", "--against", fixed, "-o", out + "2", recorded}, "no replay showed a failure to keep")
	answers(t, 2, []string{"minimize", "--tool", "values", recorded}, "--against")
}

func TestMinimizeWithChosenTolerances(t *testing.T) {
	fakegpu.Install(t)
	recorded, out, rounds := saved(t, "", stencil), filepath.Join(t.TempDir(), "out"), rebuilt(t, "fast")
	answers(t, 1, diffValues("--rtol", "0", "--atol", "0", "--module", rounds, recorded), "minimize --rtol 0 --atol 0 --against")
	answers(t, 0, []string{"minimize", "--rtol", "0", "--atol", "0", "--against", rounds, "-o", out, recorded}, "the two builds disagree")
	// The result keeps its tolerances.
	answers(t, 1, []string{"replay", "--module", rounds, out}, "the two builds disagree")
	answers(t, 0, []string{"minimize", "--against", rounds, "-o", out + "2", out}, "the two builds disagree")
	// A search by other tolerances does not resume that one.
	answers(t, 3, []string{"minimize", "--against", rounds, "--force", "-o", out, recorded}, "no replay showed a failure")
	answers(t, 3, []string{"minimize", "--atol", "10", "--against", rebuilt(t, "fast bug"), "-o", out + "3", recorded}, "no replay showed")
	answers(t, 2, []string{"minimize", "--rtol", "1", recorded}, "go with --against")
}

func TestDump(t *testing.T) {
	fakegpu.Install(t)
	recorded, out := saved(t, "", layers("softmax", true)), filepath.Join(t.TempDir(), "arrays")
	answers(t, 2, []string{"replay", "--dump", "2", "-o", out, recorded}, "operation 2 is not a launch")
	answers(t, 0, []string{"replay", "--dump", "3", "-o", out, recorded}, "2 arrays", "float32[4, 32] yes buf1+4096.before.npy")
	for version, want := range map[string]string{"before": "0.000", "after": "4.000"} {
		file, err := os.Open(filepath.Join(out, "buf1+4096."+version+".npy"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		var elements []float32
		reader, err := npy.NewReader(file)
		if err != nil || reader.Read(&elements) != nil || !slices.Equal(reader.Header.Descr.Shape, []int{4, 32}) {
			t.Fatalf("%s: %+v, %v", version, reader, err)
		}
		var sum float32
		for _, element := range elements {
			sum += element
		}
		if got := fmt.Sprintf("%.3f", sum); got != want {
			t.Errorf("%s the softmax, four rows add up to %s", version, got)
		}
	}
	answers(t, 2, []string{"replay", "--dump", "3", "-o", out, recorded}, "is not empty")
}
