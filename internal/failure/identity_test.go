package failure

import (
	"slices"
	"testing"

	"trace-triage/parser"
	"trace-triage/parser/cause"
)

func TestWhatEachStrengthOverlooks(t *testing.T) {
	all := []Strength{AcrossTools, AcrossEdits, InProgram, InReplay, Fingerprint}
	for name, c := range map[string]struct {
		change func(*cause.Finding)
		same   []Strength
	}{
		"thread and address": {func(f *cause.Finding) { f.Thread, f.Address = &parser.Dim3{1}, new(parser.Address(8)) }, all},
		"folder":             {func(f *cause.Finding) { f.File = "/src/a.cu" }, all},
		"another kernel":     {func(f *cause.Finding) { f.Kernel = "other" }, nil},
		"another line":       {func(f *cause.Finding) { f.Line++ }, []Strength{AcrossEdits}},
		"no line":            {func(f *cause.Finding) { f.File, f.Line = "", 0 }, []Strength{AcrossTools, AcrossEdits}},
		"a read":             {func(f *cause.Finding) { f.Access = parser.Read }, []Strength{AcrossTools}},
		"a use after free":   {func(f *cause.Finding) { f.Kind = cause.UseAfterFree }, []Strength{InProgram}},
	} {
		a := cause.Finding{Kind: cause.InvalidAddress, Kernel: "scale", Function: "scale", File: "a.cu", Line: 12, Access: parser.Write}
		b := a
		c.change(&b)
		for _, f := range []*cause.Finding{&a, &b} {
			cause.NewDiagnosis(cause.Fault, "").SetCause(f) // for its fingerprint
		}
		for _, strength := range all {
			if got := Same(&a, &b, strength); got != slices.Contains(c.same, strength) {
				t.Errorf("%s at strength %d: same is %v", name, strength, got)
			}
		}
	}
}

func TestAnAssertIsKnownByItsLineInAProgramsOutput(t *testing.T) {
	printed := cause.Finding{Kind: cause.Assert, File: "kernel.py", Line: 43}
	for _, kernel := range []string{"", "inner_function"} {
		printed.Kernel = kernel
		replayed := printed
		if replayed.Kernel = "triton_poi_fused_0"; !Same(&printed, &replayed, InProgram) {
			t.Errorf("an assert that names %q is not the replay's", kernel)
		}
		if replayed.Line++; Same(&printed, &replayed, InProgram) {
			t.Error("an assert at another line is the same")
		}
	}
}
