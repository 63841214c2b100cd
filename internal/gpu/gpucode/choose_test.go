package gpucode_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/internal/gpu/gpucode"
	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/replay/trace"
)

// code makes a module from a name as in nvcc's -gencode: sm_90 is machine code, and compute_90 is PTX.
func code(name string) []byte {
	if target, isPTX := strings.CutPrefix(name, "compute"); isPTX {
		return []byte(".version 8.8\n.target sm" + target + "\n.entry k() { ret; }\n")
	}
	const flagsAt, specific = 48, 0x8
	target := cubin.ParseTarget(name)
	machineCode := fakegpu.Machine{SM: target.SM}.Cubin([]string{"k"}, nil)
	if target.Suffix == "a" {
		machineCode[flagsAt] |= specific
	}
	return machineCode
}

func fatbin(names ...string) []byte {
	var codes [][]byte
	for _, name := range names {
		codes = append(codes, code(name))
	}
	return fakegpu.Fatbin(codes...)
}

func TestInChoosesAsTheDriverDoes(t *testing.T) {
	for image, chosen := range map[string]map[string]string{
		"sm_90 compute_80":                    {"sm_90": "sm_90", "sm_86": "compute_80", "sm_120": "compute_80", "sm_75": ""},
		"sm_80 sm_86 compute_86":              {"sm_80": "sm_80", "sm_89": "sm_86", "sm_90": "compute_86"},
		"compute_90 sm_90a compute_90a":       {"sm_90": "sm_90a", "sm_100": "compute_90"},
		"compute_90a compute_90":              {"sm_90": "compute_90a", "sm_100": "compute_90"},
		"compute_90a":                         {"sm_90": "compute_90a", "sm_100": ""},
		"sm_100a compute_100f compute_75":     {"sm_100": "sm_100a", "sm_103": "compute_100f", "sm_120": "compute_75"},
		"sm_120 sm_100 sm_100a compute_100a":  {"sm_100": "sm_100a", "sm_103": "sm_100", "sm_121": "sm_120", "sm_110": "", "": "sm_120"},
		"compute_103f compute_120 compute_89": {"sm_100": "compute_89", "sm_103": "compute_103f", "sm_121": "compute_120"},
	} {
		for gpu, want := range chosen {
			got, err := gpucode.In(fatbin(strings.Fields(image)...), gpu)
			if want == "" && !errors.Is(err, gpucode.ErrNone) || want != "" && !bytes.Equal(got, code(want)) {
				t.Errorf("%s on %s: got %.40q, %v, want %s", image, gpu, got, err, want)
			}
		}
	}
}

func TestInUnpacksWhatNvccMade(t *testing.T) {
	image, err := os.ReadFile("cubin/testdata/sample.size.fatbin")
	if err != nil {
		t.Fatal(err)
	}
	for gpu, wantCubin := range map[string]bool{"sm_90": true, "sm_120": false} {
		got, err := gpucode.In(image, gpu)
		if kernels, _ := gpucode.Kernels(got); err != nil || cubin.IsCubin(got) != wantCubin || len(kernels) != 2 {
			t.Errorf("%s: got %v, %v", gpu, kernels, err)
		}
	}
}

func TestForPrefersTheCubinThatRan(t *testing.T) {
	recorded := trace.New(trace.Header{GPU: trace.GPU{Architecture: "sm_86"}}, trace.BlobsOf(t.TempDir()))
	ran, errRan := recorded.Blobs.Put(code("sm_86"))
	image, errImage := recorded.Blobs.Put(fatbin("sm_80", "sm_89", "compute_80", "compute_86a"))
	if err := errors.Join(errRan, errImage); err != nil {
		t.Fatal(err)
	}
	recorded.Modules[1] = trace.Module{ID: 1, Cubin: ran, Image: image}
	for gpu, want := range map[string]string{"sm_86": "sm_86", "sm_89": "sm_86", "sm_80": "sm_80", "sm_90": "compute_80"} {
		if got, err := gpucode.For(recorded, 1, gpu); err != nil || !bytes.Equal(got, code(want)) {
			t.Errorf("%s: got %.40q, %v, want %s", gpu, got, err, want)
		}
	}
	if got, err := gpucode.PortablePTX(recorded, 1); err != nil || !bytes.Equal(got, code("compute_80")) {
		t.Errorf("the portable PTX is %q, %v", got, err)
	}
}
