package parser

var numbaDialect = dialect{opening[numbaLine](anywhere, "CudaAPIError")}

// numba.cuda.cudadrv.driver.CudaAPIError: [700] Call to cuMemcpyDtoH results in UNKNOWN_CUDA_ERROR
type numbaLine struct {
	Code number `parser:"'CudaAPIError' ':' '[' @Number ']'"`
	Call text   `parser:"('Call' 'to' @Word)?"`
}

func (s *numbaLine) apply(a *assembler, l *line) {
	const name, message = "", "" // The number tells the error. Numba may have no name for it.
	a.runtimeError(RuntimeError{Error: identifyError(name, message, l.int(&s.Code)), Call: l.text(s.Call), Framework: "Numba"})
}
