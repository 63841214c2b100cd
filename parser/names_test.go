package parser

import "testing"

var bareNames = map[string]string{
	"":                                    "",
	"scale":                               "scale",
	"double":                              "double",
	"scale(float *, int)":                 "scale",
	"_Z5scalePfPKffi":                     "scale",
	"_ZN2rt5traceILi4EEEvPf":              "trace",
	"_ZN2rt5traceILi4ENS_3Ra":             "trace", // cut short
	"_ZN2rt6launchIEUnvdl1_XEEvv":         "launch",
	"$_Z5tracePf$_Z4pushPii":              "push",
	"__nv_static_21__8_a_cu_12__Z4fillPi": "fill",
	"void a::b<c<int>, (int)4>(T1 *) [with T1 = float]":        "b",
	"unsigned int *(anonymous namespace)::find(int) const":     "find",
	"void <unnamed>::total<double>(T1 *)":                      "total",
	"void at::<unnamed>::gather<int=4>(int)":                   "gather",
	"std::pair<int, int> ns::split(int)":                       "split",
	"[clone recurse(int *)] descend(volatile int *, int)":      "descend",
	"main::[lambda(int) (instance 1)]::operator ()(int) const": "operator()",
	"f(int)::{lambda()#1}::operator()() const [clone .isra.0]": "operator()",
	"bool Key::operator<(Key const&) const":                    "operator<",
	"cudapy::__main__::bin$17(Array<float, int=1>)":            "bin",
	"lambda [](int)->auto::operator()(int)->auto":              "operator()",
}

func TestBareName(t *testing.T) {
	for name, want := range bareNames {
		if got := BareName(name); got != want {
			t.Errorf("BareName(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzBareName(f *testing.F) {
	for name := range bareNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if bare := BareName(name); len(bare) > len(Demangle(name))+1<<14 {
			t.Errorf("BareName(%q) has %d bytes", name, len(bare))
		}
	})
}
