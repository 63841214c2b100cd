package parser

import "slices"

// What the program prints. Here are tracebacks, and the errors that have a form of their own.

func runtimeRules() []*rule {
	return []*rule{
		whole[assertLine](anywhere, "], thread"),
		lastResort(opening[hostAssertLine](anywhere, "Assertion `", "Assertion '")),
		opening[failedTestsLine](anywhere, "FAILED TEST"),
		opening[errorSiteLine](anywhere, "current device:"),
		opening[numbaLine](anywhere, "CudaAPIError"),
		lastResort(opening[pythonFrameLine](anywhere, `File "/`)),
		lastResort(opening[tracebackLine](anywhere, "Traceback (most")),
		whole[errorLine](anywhere, append(errorTexts(), "cudaError", "CUDA_ERROR_", "CUBLAS_STATUS_", "CUDNN_STATUS_")...),
		opening[numberedErrorLine](anywhere, "CUDA error", "CUDA failure"),
		opening[crashLine](anywhere, "Segmentation fault", "core dumped", "terminate called", "non-zero exit code", "srun: error:"),
	}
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

// ggml's line after an error:
//
//	current device: 0, in function ggml_cuda_op_mul_mat at ggml-cuda.cu:1606
type errorSiteLine struct {
	Function text     `parser:"'current' 'device' ':' '-'? Number ',' 'in' 'function' @(~'at'+)"`
	At       fileLine `parser:"'at' @@"`
}

func (s *errorSiteLine) apply(a *assembler, l *line) {
	site := &ErrorSite{Span: a.here(), Framework: "ggml", Frame: Frame{Function: l.text(s.Function)}}
	s.At.place(l, &site.Frame)
	a.emit(site)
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
