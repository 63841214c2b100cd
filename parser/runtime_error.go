package parser

import (
	"regexp"
	"slices"
	"strings"
)

// CUDA errors in lines of any form, told from other mentions of them.

// Any line with the name or the text of a CUDA error:
//
//	RuntimeError: CUDA error: an illegal memory access was encountered
//	cudaDeviceSynchronize() error( cudaErrorIllegalAddress): an illegal memory access was encountered
type errorLine struct {
	Error text `parser:"~Error* @Error"`
}

func (*errorLine) apply(a *assembler, l *line) {
	if l.marked {
		a.takeFreeText(l) // such as "Misaligned address"
	} else {
		a.printedError(l)
	}
}

// printedError emits the CUDA error on a line of the program's, if it is one
// and not source code, advice, or another library's "invalid argument".
func (a *assembler) printedError(l *line) {
	if l.printed == nil {
		l.printed = &RuntimeError{Framework: frameworkOf(l.raw[l.body:])}
		l.printed.Error, l.printed.Call = judgeError(l)
	}
	if l.printed.Error.Name != "" {
		a.runtimeError(l.printed.Error, l.printed.Call, l.printed.Framework)
	}
}

// isRemark matches a test that is named after an error, and what XLA logs at its lowest level and then retries.
var isRemark = regexp.MustCompile(`\bPASSED\b|\[ +(RUN|OK) +\]|(^|\s)I(\d{4} [\d:. ]+| +(\d+ )?)\S*(tensorflow|xla|cuda_)\S*\.cc:\d+\]`)

func judgeError(l *line) (err Error, call string) {
	var rest strings.Builder
	named, ambiguous := false, false
	for _, t := range l.tokens {
		word := l.raw[t.start:t.end]
		if t.symbol != symbolError {
			rest.WriteString(strings.ToLower(word))
			if call == "" && isAPICall(word) {
				call = word
			}
			continue
		}
		if found := identifyError(word, "", 0); err.Name == "" || found.Class > err.Class {
			err, ambiguous = found, ambiguousTexts[strings.ToLower(word)]
		}
		named = named || isErrorName([]byte(word))
	}
	context := rest.String()
	isCode := containsAny(context, "==", "!=", "searchfor`") && !strings.Contains(context, "checkfailed") || strings.HasSuffix(context, ";") && named
	isFailure := containsAny(context, "error", "fail", "fatal", "exception", "abort", "assert", "return", "exhausted", "could", "unable", "what()") || len(context) < 2
	aboutCUDA := named || call != "" || containsAny(context, "cuda", "gpuassert", ".cu:", ".cu(", "xla", "jax", "cupy", "accelerator")
	unmistakable := !named && !ambiguous
	if isRemark.MatchString(l.raw) || isCode && !unmistakable || !unmistakable && (!aboutCUDA || !isFailure) {
		return Error{}, ""
	}
	return err, call
}

func isAPICall(word string) bool {
	for _, library := range []string{"cuda", "cu", "cublas"} {
		if name, ok := strings.CutPrefix(word, library); ok && len(name) > 3 && name[0]-'A' < 26 && name[1]-'a' < 26 {
			return !strings.HasPrefix(name, "Error") && name != "Success" && name != "Assert" && name != "Check"
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func frameworkOf(text string) string {
	for _, framework := range []struct {
		name  string
		signs []string
	}{
		{"JAX", []string{"jaxlib", "jax.", "XlaRuntimeError", "JaxRuntimeError"}},
		{"XLA", []string{"xla/", "stream_executor"}},
		{"CuPy", []string{"cupy"}},
		{"Numba", []string{"numba"}},
		{"Kokkos", []string{"Kokkos", "error( cudaError"}},
		{"ggml", []string{"ggml"}},
		{"Triton", []string{"Triton Error"}},
		{"NVHPC", []string{"Accelerator Fatal Error"}},
		{"Thrust", []string{"thrust"}},
		{"PyTorch", []string{"torch.", "c10::", "RuntimeError: CUDA", "cuda runtime error", "THCudaCheck"}},
	} {
		if containsAny(text, framework.signs...) {
			return framework.name
		}
	}
	return ""
}
