//go:build gpu

package gputest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// variantOf builds a program with more flags, such as -DFAST or -fatbin.
func variantOf(t *testing.T, path string, flags ...string) string {
	t.Helper()
	arch, _ := architecture()
	built := filepath.Join(folder(t), "built")
	build(t, "nvcc", append(flags, "-std=c++17", "-lineinfo", "-arch="+arch,
		"-I", filepath.Join(root, "testdata", "zoo"), path, "-o", built)...)
	return built
}

func recordingOf(t *testing.T, argv ...string) string {
	t.Helper()
	dir, _ := recordProgram(t, nil, argv...)
	return dir
}

func TestValuesOfAnEdgeTile(t *testing.T) {
	path := source(t, "edge_wrong.cu")
	reference, fast := recordingOf(t, variantOf(t, path)), variantOf(t, path, "-DFAST", "-fatbin")
	found := []string{"blur #26 is the first", "columns 96 to 98 of 100", "blocks with x = 6"}
	wrong := recordingOf(t, variantOf(t, path, "-DFAST"))
	traceTriage(t, "diff", "--values", "--html", "values.html", reference, wrong).exits(t, 1).prints(t, found...)
	traceTriage(t, "replay", "--dump", "56", "-o", "arrays", wrong).exits(t, 0).prints(t, "2 arrays", ".after.npy")
	traceTriage(t, "diff", "--values", "--module", fast, reference).exits(t, 1).prints(t, found...)

	result := decode[struct {
		Reproducer string
		Launches   []struct {
			Kernel string
			Blocks [][3]int
		}
	}](t, traceTriage(t, "minimize", "--json", "--against", fast, reference).exits(t, 0))
	last := result.Launches[len(result.Launches)-1]
	if len(result.Launches) > 2 || last.Kernel != "blur" || len(last.Blocks) != 1 || last.Blocks[0][0] != 6 ||
		result.Reproducer != "fails-alike" {
		t.Errorf("got %+v", result)
	}

	text, err := os.ReadFile(path)
	fixed := filepath.Join(folder(t), "fixed.cu")
	if err != nil || os.WriteFile(fixed, []byte(strings.Replace(string(text), "x + 1 < w / T * T", "true", 1)), 0o600) != nil {
		t.Fatal(err)
	}
	traceTriage(t, "minimize", "--against", variantOf(t, fixed, "-DFAST", "-fatbin"), reference).exits(t, 3)
}

func TestValuesOfMatrixProducts(t *testing.T) {
	for _, element := range []string{"f32", "bf16"} {
		of := func(kernel string) string { return recordingOf(t, program(t, "products"), element, kernel) }
		reference := of("naive")
		traceTriage(t, "diff", "--values", reference, of("tiled")).exits(t, 0)
		traceTriage(t, "diff", "--values", reference, of("short")).exits(t, 1).prints(t, "tiled #1 is the first")
	}
}

func TestValuesOfATritonKernel(t *testing.T) {
	of := func(whose string) string {
		return recordingOf(t, append(python(t, "triton_wrong.py", "triton"), whose)...)
	}
	traceTriage(t, "diff", "--values", of("torch"), of("ours")).exits(t, 1).prints(t, "softmax #3 is the first", "float32[64, 200]")
}
