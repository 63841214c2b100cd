package parser

import (
	"slices"
	"strings"
)

// What the program prints: device asserts, CUDA errors, tracebacks and crashes.

func runtimeRules() []*rule {
	return []*rule{
		whole[assertLine](anywhere, "] Assertion"),
		opening[numbaLine](anywhere, "CudaAPIError"),
		lastResort(opening[pythonFrameLine](anywhere, `File "/`)),
		lastResort(opening[tracebackLine](anywhere, "Traceback (most")),
		whole[errorLine](anywhere, append(errorTexts(), "cudaError", "CUDA_ERROR_", "CUBLAS_STATUS_", "CUDNN_STATUS_")...),
		opening[numberedErrorLine](anywhere, "CUDA error", "CUDA failure"),
		opening[crashLine](anywhere, "Segmentation fault", "core dumped", "terminate called", "non-zero exit code", "srun: error:"),
	}
}

// kernel.cu:14: void lookup(int): block: [0,0,0], thread: [60,0,0] Assertion `i < limit` failed.
type assertLine struct {
	// The line number is the last ":N:" before "block:". An earlier one is a time.
	File       text   `parser:"@(~(':' Number ':' ~(':' Number ':' | 'block' ':' '[')* 'block' ':' '[')+)?"`
	Line       number `parser:"':' @Number ':'"`
	Function   text   `parser:"@(~(':'? 'block' ':' '[')+)?"`
	Block      dim3   `parser:"':'? 'block' ':' @@"`
	Thread     dim3   `parser:"',' 'thread' ':' @@"`
	Expression text   `parser:"'Assertion' @(~(Punct 'failed' '.' | Punct 'failed' EOF)+ Punct?)?"`
}

func (s *assertLine) apply(a *assembler, l *line) {
	a.assert = Assert{
		Span:       a.here(),
		Position:   Position{s.Thread.value(l), s.Block.value(l), true},
		Frame:      Frame{Function: l.text(s.Function), File: pathAtEnd(l.text(s.File)), Line: l.int(&s.Line)},
		Expression: strings.TrimSuffix(strings.TrimPrefix(l.text(s.Expression), "`"), "`"),
	}
	a.emit(&a.assert)
}

// pathAtEnd drops what stands before a path: a progress bar or an unknown
// prefix. Only an absolute path is taken to have spaces in it.
func pathAtEnd(text string) string {
	if strings.IndexByte(text, ' ') < 0 && strings.IndexByte(text, ']') < 0 {
		return text
	}
	for i := len(text) - 3; i >= 0; i-- {
		startsWord := i == 0 || strings.IndexByte(" \t]|", text[i-1]) >= 0
		root := text[i] == '/' || text[i+1] == ':' && (text[i+2] == '\\' || text[i+2] == '/') || strings.HasPrefix(text[i:], "<frozen ")
		if startsWord && root {
			return text[i:]
		}
	}
	return text[strings.LastIndexAny(text, " \t]")+1:]
}

// A traceback is the Python frames seen last, outermost first.
type traceback struct {
	frames []Frame
	line   int
}

// Traceback (most recent call last):
type tracebackLine struct {
	Text text `parser:"@'Traceback' '(' 'most' 'recent'"`
}

func (*tracebackLine) apply(a *assembler, _ *line) {
	a.traceback = traceback{frames: a.traceback.frames[:0], line: a.line}
	a.notice(ProgramFailed, "a Python traceback")
}

// File "train.py", line 18, in <module>
type pythonFrameLine struct {
	File     text   `parser:"'File' Quote @(~Quote+) Quote"`
	Line     number `parser:"',' 'line' @Number"`
	Function text   `parser:"(',' 'in' @(~EOF+))?"`
}

func (s *pythonFrameLine) apply(a *assembler, l *line) {
	frame := Frame{Function: l.text(s.Function), File: l.text(s.File), Line: l.int(&s.Line)}
	a.traceback = traceback{pushFrame(a.traceback.frames, frame), a.line}
}

func (a *assembler) runtimeError(err Error, call, framework string) {
	event := &RuntimeError{Span: a.here(), Error: err, Call: call, Framework: framework}
	if a.line-a.traceback.line <= a.reader.attentionSpan() {
		event.Python = slices.Clone(a.traceback.frames)
		slices.Reverse(event.Python)
	}
	a.traceback.frames = a.traceback.frames[:0]
	a.emit(event)
}

// numba.cuda.cudadrv.driver.CudaAPIError: [700] Call to cuMemcpyDtoH results in UNKNOWN_CUDA_ERROR
type numbaLine struct {
	Code number `parser:"'CudaAPIError' ':' '[' @Number ']'"`
	Call text   `parser:"('Call' 'to' @Word)?"`
}

func (s *numbaLine) apply(a *assembler, l *line) {
	a.runtimeError(identifyError("", "", l.int(&s.Code)), l.text(s.Call), "Numba")
}

// CUDA error = 700 at render.cu:31
type numberedErrorLine struct {
	Code number `parser:"(?! ~Error* Error) 'CUDA' ('error' | 'failure') ('code' | '=' | ':' | '(' | '#')* @Number"`
}

func (s *numberedErrorLine) apply(a *assembler, l *line) {
	// A small number could be anything, and changed its meaning in CUDA 10.1.
	if err := identifyError("", "", l.int(&s.Code)); err.Class == Sticky && err.Code >= 700 {
		a.runtimeError(err, "", "")
	}
}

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

func judgeError(l *line) (err Error, call string) {
	var rest strings.Builder
	named := false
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
			err = found
		}
		named = named || isErrorName([]byte(word))
	}
	context := rest.String()
	isCode := containsAny(context, "==", "!=", "searchfor`") || strings.HasSuffix(context, ";") && named
	isFailure := containsAny(context, "error", "fail", "fatal", "exception", "abort", "assert", "return", "exhausted", "could", "unable", "what()") || len(context) < 2
	aboutCUDA := named || call != "" || containsAny(context, "cuda", "gpuassert", ".cu:", ".cu(", "xla", "jax", "cupy", "accelerator")
	unmistakable := !named && !ambiguousTexts[err.Text]
	if isCode && !unmistakable || !unmistakable && (!aboutCUDA || !isFailure) {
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

// Segmentation fault (core dumped)
type crashLine struct {
	Text text `parser:"@('Segmentation' 'fault' | 'core' 'dumped' | 'terminate' 'called' | 'non' '-' 'zero' 'exit' 'code' | 'srun' ':' 'error')"`
}

func (s *crashLine) apply(a *assembler, l *line) { a.notice(ProgramFailed, l.text(s.Text)) }
