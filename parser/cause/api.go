package cause

import (
	"cmp"
	"slices"
	"strings"

	"trace-triage/parser"
)

// API errors are the cause, an echo of it, or noise.

// A probe is a call that is expected to fail.
type probe struct {
	errors, calls []string // calls are prefixes; none means any
	callers       []string // in a host frame's function or module; none means any
	reason        string
}

var probes = []probe{
	{
		[]string{"cudaErrorInvalidValue", "cudaErrorDeviceUninitialized", "cudaErrorInitializationError"},
		[]string{"cuPointerGetAttribute", "cudaPointerGetAttributes", "cuMemRetainAllocationHandle"},
		[]string{"mpi", "libopen-pal", "libuc", "libfabric", "libpami", "libhcoll"},
		"MPI tests whether a pointer is on the GPU, and expects this for one that is not",
	},
	{[]string{"cudaErrorPeerAccessAlreadyEnabled", "cudaErrorPeerAccessNotEnabled"}, nil, nil, "peer access was already as the caller wanted it"},
	{[]string{"cudaErrorInvalidValue"}, []string{"cuPointerGetAttribute"}, []string{"libjulia"}, "probably CUDA.jl testing whether host memory is pinned"},
	{
		[]string{"cudaErrorNotPermitted", "cudaErrorNotSupported"}, []string{"cuMemCreate"}, []string{"nccl", "realm::", "libuc", "libc10"},
		"probably the library trying memory that other nodes can share, before it falls back to the ordinary kind",
	},
	{[]string{"cudaErrorNotReady"}, nil, nil, "a query found work still running, which is an answer and not a failure"},
	{
		[]string{"cudaErrorNoKernelImageForDevice", "cudaErrorInvalidDeviceFunction"}, []string{"cudaFuncGetAttributes", "cudaFuncSetAttribute"}, []string{"nccl"},
		"NCCL probes kernels that were not built for this GPU, and skips them",
	},
	{[]string{"cudaErrorDeviceUninitialized"}, []string{"cuCtxGetDevice"}, nil, "the caller tests whether a context exists yet"},
	{[]string{"cudaErrorInvalidValue"}, []string{"cudaHostGetFlags"}, nil, "probably a test of whether host memory is pinned"},
	{[]string{"cudaErrorSymbolNotFound"}, []string{"cuModuleGetGlobal"}, []string{"libgomp"}, "GCC's offloading looks for an optional symbol"},
	{
		[]string{"cudaErrorInvalidValue"}, []string{"cuFuncSetAttribute"}, []string{"cuda_utils", "triton", "cute_dsl", "cutlass_ir"},
		"probably the kernel loader trying an attribute that it can do without",
	},
	{[]string{"cudaErrorSymbolNotFound", "cudaErrorInvalidValue"}, []string{"cuGetProcAddress"}, nil, "a library looks for an optional driver function"},
	{
		[]string{"cudaErrorMemoryAllocation"}, []string{"cudaMalloc"}, []string{"cudacachingallocator"},
		"PyTorch's allocator frees its cache and tries again, and raises an error of its own if that fails",
	},
}

// harmless says why an error may be ignored, if it may. The same error from another call or caller can be the bug.
func harmless(err, call string, host []parser.Frame) string {
	for _, p := range probes {
		if !slices.Contains(p.errors, err) || p.calls != nil && !hasAnyPrefix(call, p.calls...) {
			continue
		}
		if p.callers == nil || slices.ContainsFunc(host, p.isCaller) {
			return p.reason
		}
	}
	// Without a stack that leaves the driver, the call alone has to tell.
	if slices.Contains(probes[0].errors, err) && hasAnyPrefix(call, "cuPointerGetAttribute") &&
		!slices.ContainsFunc(host, func(frame parser.Frame) bool { return !strings.Contains(frame.Module, "libcuda") }) {
		return "probably a test of whether a pointer is on the GPU, as MPI makes"
	}
	return ""
}

func (p probe) isCaller(frame parser.Frame) bool {
	// "compile" and "compiler" are not MPI.
	name := strings.ReplaceAll(strings.ToLower(frame.Function+" "+baseName(frame.Module)), "compil", "")
	return containsAny(name, p.callers...)
}

func (e *evidence) takeAPIError(r *run, event *parser.APIError) {
	err, message := event.Error, Message{Error: event.Error.Name, Call: event.Call}
	readBack := err.Name == r.lastError && (event.Call == "cudaGetLastError" || event.Call == "cudaPeekAtLastError")
	if !readBack {
		r.lastError, r.lastHarmless = err.Name, harmless(err.Name, event.Call, event.Host)
	}
	switch {
	case r.lastHarmless != "" && !r.poisoned:
		r.harmless++
		message.Reason = r.lastHarmless
		e.noise.add(placed(message, r, event.Span))
	case err.Class == parser.Hardware && !readBack:
		e.count(r, fromError(err, event.Call, event.Tool), event.Span, placedSample{})
	case err.Class == parser.Sticky || err.Name == "error 4": // a launch failure before CUDA 10.1
		e.takeSticky(r, err, message, event.Host, event.Span)
	// A wait has no failure of its own, and old drivers called a kernel's "unknown error".
	case r.poisoned || readBack || r.unchecked || err.Class == parser.Vague && containsAny(event.Call, "Synchronize", "Memcpy"):
		e.echo(r, message, event.Span)
	default:
		e.program.takeStack(event.Host)
		t := fromError(err, event.Call, event.Tool)
		t.Caller = e.userFrame(event.Host, "")
		e.count(r, t, event.Span, placedSample{})
	}
}

func (e *evidence) takeRuntimeError(r *run, event *parser.RuntimeError) {
	err, message := event.Error, Message{Error: event.Error.Name, Call: event.Call, From: cmp.Or(event.Framework, printedByProgram)}
	e.program.takeStack(event.Python)
	message.Reason = harmless(err.Name, event.Call, nil)
	switch {
	case message.Reason != "":
		e.noise.add(placed(message, r, event.Span))
	case err.Class == parser.Sticky:
		e.takeSticky(r, err, message, event.Python, event.Span)
	case err.Class == parser.Vague || r.poisoned && err.Class != parser.Hardware || err.Name == r.lastError && r.lastHarmless == "":
		message.Caller = e.userFrame(event.Python, "")
		e.echo(r, message, event.Span)
	default:
		t := fromError(err, event.Call, parser.Tool(message.From))
		t.Caller, t.printed = e.userFrame(event.Python, ""), true
		e.count(r, t, event.Span, placedSample{})
	}
}

// takeErrorSite places the printed error just before it, if that was the first of its kind.
func (e *evidence) takeErrorSite(r *run, site *parser.ErrorSite) {
	const reach = 3
	isJustBefore := func(log string, line int) bool {
		return log == r.input.name && line < site.Line && site.Line-line <= reach
	}
	caller := &parser.Frame{Function: clip(site.Frame.Function), File: clip(site.Frame.File), Line: site.Frame.Line}
	if last := len(e.tallies) - 1; last >= 0 {
		if t := e.tallies[last]; t.printed && t.Caller == nil && isJustBefore(t.Log, t.LogLine) {
			t.Caller, t.Tool = caller, site.Framework
		}
	}
	if last := len(e.echoes.list) - 1; last >= 0 {
		if echo := &e.echoes.list[last]; echo.From == printedByProgram && echo.Caller == nil && isJustBefore(echo.Log, echo.LogLine) {
			echo.Caller, echo.From = caller, site.Framework
		}
	}
}

const printedByProgram = "the program"

func (e *evidence) takeSticky(r *run, err parser.Error, message Message, stack []parser.Frame, span parser.Span) {
	if e.sticky.Name == "" {
		e.sticky = err
	}
	if !r.poisoned {
		message.Caller = e.userFrame(stack, "")
		e.program.takeStack(stack)
	}
	r.poisoned = true
	e.echo(r, message, span)
}

func (e *evidence) echo(r *run, message Message, span parser.Span) {
	r.faulted, r.reported = true, r.reported || message.From == ""
	e.echoes.add(placed(message, r, span))
}

func placed(message Message, r *run, span parser.Span) Message {
	message.Count, message.Log, message.LogLine = 1, r.input.name, span.Line
	return message
}

func fromError(err parser.Error, call string, tool parser.Tool) *tally {
	t := &tally{Finding: Finding{Kind: APIError, Error: err.Name, Call: call, Tool: string(tool)}, errorKind: err.Class, problem: err.Text}
	if err.Class == parser.Hardware {
		t.Kind = Hardware
	}
	return t
}
