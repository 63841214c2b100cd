package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trace-triage/parser"
)

// API errors are the cause, an echo of it, or noise.

// A probe is a call that is expected to fail. Its calls and callers are lists of words, and none means any.
type probe struct {
	errors  []string
	calls   string // prefixes
	callers string // in a host frame's function or module
	reason  string
}

var pointerErrors = []string{"cudaErrorInvalidValue", "cudaErrorDeviceUninitialized", "cudaErrorInitializationError"}

var probes = []probe{
	{pointerErrors, "cuPointerGetAttribute cudaPointerGetAttributes cuMemRetainAllocationHandle",
		"mpi libopen-pal libuc libfabric libpami libhcoll", "MPI tests whether a pointer is on the GPU, and expects this for one that is not"},
	{[]string{"cudaErrorPeerAccessAlreadyEnabled", "cudaErrorPeerAccessNotEnabled"}, "", "",
		"peer access was already as the caller wanted it"},
	{[]string{"cudaErrorInvalidValue"}, "cuPointerGetAttribute", "libjulia", "probably CUDA.jl testing whether host memory is pinned"},
	{[]string{"cudaErrorNotPermitted", "cudaErrorNotSupported"}, "cuMemCreate", "nccl realm:: libuc libc10",
		"probably the library trying memory that other nodes can share, before it falls back to the ordinary kind"},
	{[]string{"cudaErrorNotReady"}, "", "", "a query found work still running, which is an answer and not a failure"},
	{[]string{"cudaErrorNoKernelImageForDevice", "cudaErrorInvalidDeviceFunction"}, "cudaFuncGetAttributes cudaFuncSetAttribute", "nccl",
		"NCCL probes kernels that were not built for this GPU, and skips them"},
	{[]string{"cudaErrorDeviceUninitialized"}, "cuCtxGetDevice", "", "the caller tests whether a context exists yet"},
	{[]string{"cudaErrorInvalidValue"}, "cudaHostGetFlags", "", "probably a test of whether host memory is pinned"},
	{[]string{"cudaErrorSymbolNotFound"}, "cuModuleGetGlobal", "libgomp", "GCC's offloading looks for an optional symbol"},
	{[]string{"cudaErrorInvalidValue"}, "cuFuncSetAttribute", "cuda_utils triton cute_dsl cutlass_ir",
		"probably the kernel loader trying an attribute that it can do without"},
	{[]string{"cudaErrorSymbolNotFound", "cudaErrorInvalidValue"}, "cuGetProcAddress", "", "a library looks for an optional driver function"},
	{[]string{"cudaErrorMemoryAllocation"}, "cudaMalloc", "cudacachingallocator",
		"PyTorch's allocator frees its cache and tries again, and raises an error of its own if that fails"},
}

// harmless says why an error may be ignored, if it may. The same error from another call or caller can be the bug.
func harmless(err, call string, host []parser.Frame) string {
	for _, p := range probes {
		if slices.Contains(p.errors, err) && (p.calls == "" || hasAnyPrefix(call, strings.Fields(p.calls)...)) &&
			(p.callers == "" || slices.ContainsFunc(host, p.isCaller)) {
			return p.reason
		}
	}
	// Without a stack that leaves the driver, the call alone has to tell.
	if slices.Contains(pointerErrors, err) && hasAnyPrefix(call, "cuPointerGetAttribute") &&
		!slices.ContainsFunc(host, func(frame parser.Frame) bool { return !strings.Contains(frame.Module, "libcuda") }) {
		return "probably a test of whether a pointer is on the GPU, as MPI makes"
	}
	return ""
}

func (p probe) isCaller(frame parser.Frame) bool {
	// "compile" and "compiler" are not MPI.
	name := strings.ReplaceAll(strings.ToLower(frame.Function+" "+baseName(frame.Module)), "compil", "")
	return containsAny(name, strings.Fields(p.callers)...)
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
		e.count(r, fromError(err, event.Call, event.Tool), event.Span, nil)
	case err.Class == parser.Sticky || err.Name == "error 4": // a launch failure before CUDA 10.1
		e.takeSticky(r, err, message, event.Host, event.Span)
	// A wait has no failure of its own, and old drivers called a kernel's "unknown error".
	case r.poisoned || readBack || r.unchecked || err.Class == parser.Vague && containsAny(event.Call, "Synchronize", "Memcpy"):
		e.echo(r, message, event.Span)
	default:
		r.scope.program.takeStack(event.Host)
		t := fromError(err, event.Call, event.Tool)
		t.Caller = e.userFrame(event.Host, "")
		e.count(r, t, event.Span, nil)
	}
}

func (e *evidence) takeRuntimeError(r *run, event *parser.RuntimeError) {
	err, message := event.Error, Message{Error: event.Error.Name, Call: event.Call, From: cmp.Or(event.Framework, printedByProgram)}
	r.scope.program.takeStack(event.Python)
	var site *parser.Frame
	if event.Site.File != "" {
		site = &parser.Frame{Function: clip(event.Site.Function), File: clip(event.Site.File), Line: event.Site.Line}
	}
	if message.Reason = harmless(err.Name, event.Call, nil); event.Recovered && canRecoverFrom(err) {
		message.Reason = "the program printed it as a warning, and went on"
	}
	switch {
	case message.Reason != "":
		e.noise.add(placed(message, r, event.Span))
	case err.Class == parser.Sticky:
		message.Caller = site
		e.takeSticky(r, err, message, event.Python, event.Span)
	case err.Class == parser.Vague || r.poisoned && err.Class != parser.Hardware || err.Name == r.lastError && r.lastHarmless == "":
		message.Caller = cmp.Or(e.userFrame(event.Python, ""), site)
		if e.echo(r, message, event.Span); !r.poisoned {
			e.job.takeError(r, event.Span, "got "+err.Name, true)
		}
	default:
		t := fromError(err, event.Call, parser.Tool(message.From))
		t.Caller, t.NoticedAt, t.printed = e.userFrame(event.Python, ""), site, true
		if r.printedAt = -recoveryReach; canRecoverFrom(err) {
			r.printedAt = event.Line
		}
		if event.AtSite && site != nil {
			t.File, t.Line, t.Function, t.NoticedAt = site.File, site.Line, site.Function, nil
		}
		if event.SiteAbove { // Saved baselines lack such a site, so it must not count as one of the finding's users.
			t.NoticedAt = nil
		}
		if t = e.count(r, t, event.Span, nil); t != nil && event.SiteAbove {
			t.NoticedAt = cmp.Or(t.NoticedAt, site)
		}
	}
}

// canRecoverFrom leaves out the errors after which a program that goes on has lost its GPU.
func canRecoverFrom(err parser.Error) bool {
	return err.Class <= parser.Ordinary || err.Name == outOfMemory || err.IsLibraryStatus()
}

const (
	outOfMemory      = "cudaErrorMemoryAllocation"
	cudnnDidNotStart = "DNN library initialization failed" // XLA's words, after any status that cuDNN returned
)

func (t *tally) isLibraryStatus() bool { return parser.Error{Name: t.Error}.IsLibraryStatus() }

// takeErrorSite places the printed error just before it, if that was the first of its kind.
func (e *evidence) takeErrorSite(r *run, site *parser.ErrorSite) {
	const reach = 3
	isJustBefore := func(log string, line int) bool {
		return log == r.input.name && line <= site.Line && (site.Line-line <= reach || site.Region)
	}
	if site.Frame.File == "" {
		return
	}
	caller := &parser.Frame{Function: clip(site.Frame.Function), File: clip(site.Frame.File), Line: site.Frame.Line}
	if site.Region && e.region == "" {
		e.region = "the " + site.Framework + " region at " + siteOf(caller.File, caller.Line, "")
	}
	if last := len(e.tallies) - 1; last >= 0 {
		if t := e.tallies[last]; t.printed && t.Caller == nil && isJustBefore(t.Log, t.LogLine) {
			if t.NoticedAt = caller; !site.Region {
				t.Caller, t.Tool = caller, site.Framework
			}
		}
	}
	if last := len(e.echoes.list) - 1; last >= 0 {
		if echo := &e.echoes.list[last]; echo.From == printedByProgram && echo.Count == 1 && isJustBefore(echo.Log, echo.LogLine) {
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
		message.Caller = cmp.Or(e.userFrame(stack, ""), message.Caller)
		r.scope.program.takeStack(stack)
		e.job.takeError(r, span, fmt.Sprintf("got %q", cmp.Or(err.Text, err.Name)), true)
	} else {
		message.Caller = nil
	}
	// An assert's line has neither a rank nor a caller. The traceback of its echo has both.
	if t := r.joinAttempt().culprit; t != nil && len(stack) > 0 && isPython(stack[0]) {
		frame := e.userFrame(stack, "")
		t.NoticedAt = cmp.Or(t.NoticedAt, frame)
		t.addUser(frame)
	}
	r.poisoned = true
	e.takeEcho(r, err.Name, true)
	e.suspect(r, FailedKernel, err.Name, span.Line)
	e.echo(r, message, span)
}

func (e *evidence) echo(r *run, message Message, span parser.Span) {
	r.faulted, r.reported, r.exception = true, r.reported || message.From == "", nil
	if r.found == nil || message.Error != r.found.Error {
		e.takeEcho(r, message.Error, false)
		if !r.poisoned {
			e.suspect(r, StrayError, message.Error, span.Line)
		}
	} else if message.From != "" { // The program has taken up the finding's error, and may end for it.
		r.joinAttempt().printed = r.found
	}
	e.echoes.add(placed(message, r, span))
}

func placed(message Message, r *run, span parser.Span) Message {
	message.Count, message.Log, message.LogLine = 1, r.input.name, span.Line
	return message
}

func fromError(err parser.Error, call string, tool parser.Tool) *tally {
	t := &tally{Finding: Finding{Kind: APIError, Error: err.Name, Call: call, Tool: string(tool)}, errorKind: err.Class, problem: err.Text}
	if err.Class == parser.Hardware {
		t.Kind, t.Action = Hardware, Drain // Only the driver's log can tell whether less will do.
	}
	return t
}
