package cause

import (
	"cmp"
	"fmt"
	"strings"

	"trace-triage/parser"
)

func (t *tally) title() string {
	title := t.fault()
	switch {
	case t.Kernel == "":
	case t.Kind == Assert && t.Tool == "" && len(t.Stack) == 1: // the assert's own line names only the innermost function
		title += " in " + t.Kernel
	default:
		title += " in kernel " + t.Kernel
	}
	if t.Functor != "" {
		title += " running " + t.Functor
	}
	return title
}

// fault names what went wrong in a few words.
func (t *tally) fault() string {
	access := string(cmp.Or(t.Access, "access"))
	if t.Access == parser.Atomic {
		access = "atomic access"
	}
	if t.Space == parser.Shared || t.Space == parser.Local {
		access = string(t.Space) + "-memory " + access
	}
	switch t.Kind {
	case InvalidAddress:
		return t.badAddress(access)
	case Misaligned:
		return "misaligned " + access
	case UseAfterFree:
		return "use after free"
	case BadFree:
		return strings.ToLower(cmp.Or(t.Error, "bad free"))
	case Leak:
		if t.Size == 0 {
			return "leak: " + t.Error
		}
		return "leak of " + count(t.Size, "byte")
	case UnusedMemory:
		return count(t.Size, "byte") + " allocated but never written"
	case Uninitialized:
		if t.class == parser.UninitializedCopy {
			return "copy of uninitialized device memory"
		}
		return "uninitialized " + access
	case Race:
		return "race on shared memory"
	case Barrier:
		if t.class == parser.Deadlock {
			return "deadlock"
		}
		return "barrier error"
	case Assert:
		return "assertion failed"
	case APIError:
		return t.failedCall()
	case Hardware:
		return "hardware fault: " + t.problem
	case Other:
		return cmp.Or(t.Error, "device fault")
	}
	return strings.ReplaceAll(string(t.Kind), "-", " ")
}

func (t *tally) badAddress(access string) string {
	switch {
	case t.class == parser.UseBeforeAlloc:
		return "use before allocation"
	case t.class == parser.ManagedFault:
		return "bad access to managed memory"
	case t.isNull():
		return "null-pointer " + access
	case strings.HasPrefix(t.problem, "not "):
		return "forbidden " + access
	case t.class == parser.InvalidAccess || t.class == parser.Headless && t.Error == "":
		return "out-of-bounds " + access
	case t.isOutOfRange():
		return "shared or local address out of range"
	}
	return "illegal memory " + access
}

func (t *tally) isOutOfRange() bool {
	return strings.Contains(strings.ToLower(strings.ReplaceAll(t.Error+t.problem, "-", " ")), "out of range")
}

func (t *tally) failedCall() string {
	title := cmp.Or(t.problem, t.Error)
	if t.Call != "" {
		title = t.Call + " failed: " + title
	}
	if t.errorKind == parser.Setup {
		return "set-up trouble: " + title
	}
	return title
}

// who is the subject of a sentence about the first report.
func (t *tally) who() string {
	if t.Thread != nil {
		return fmt.Sprintf("Thread %v of block %v", t.Thread, t.Block)
	} else if t.process != "" {
		return "A kernel of " + t.process
	}
	return "A kernel"
}

// explanation says what happened, and only what the log shows.
func (t *tally) explanation() string {
	switch {
	case t.Kind == Assert && t.Assertion != "":
		return fmt.Sprintf("%s failed the assertion `%s`.", t.who(), t.Assertion)
	case t.Kind == Assert:
		return t.who() + " failed an assertion. Its text went to stderr, and is not in this log."
	case t.Kind == APIError || t.Kind == Hardware:
		return t.explainError()
	case t.Kind == Race:
		return t.explainRace()
	case t.Kind == Trap:
		return t.who() + " executed a trap."
	case t.Kind == StackOverflow:
		return t.who() + " ran out of stack."
	case t.Tool == toolDriver && t.Address == nil:
		return sentence(fmt.Sprintf("The driver logged %s: %s", t.Error, cmp.Or(t.problem, "an exception in the graphics engine")))
	}
	switch t.class {
	case parser.Leak, parser.UnusedMemory, parser.UninitializedCopy, parser.UseAfterFree, parser.UseBeforeAlloc:
		return t.explainBuffer()
	case parser.ManagedFault:
		return sentence("Unified memory reported a " + t.Error + t.atAddress())
	case parser.HeapError:
		return sentence(t.who() + " made a bad call to the device heap" + t.atAddress())
	case parser.BarrierError, parser.Deadlock:
		return sentence(t.who() + " was stopped at a barrier: " + strings.ToLower(t.Error))
	}
	if t.Address == nil && t.Access == "" {
		return sentence(t.who() + " raised " + cmp.Or(t.Error, "an exception"))
	}
	return sentence(t.who() + " " + t.didAccess() + " " + t.where())
}

func (t *tally) atAddress() string {
	if t.Address == nil {
		return ""
	}
	return " at " + t.Address.String()
}

func (t *tally) didAccess() string {
	verb := map[parser.Access]string{parser.Read: "read", parser.Write: "wrote", parser.Atomic: "atomically updated", "": "accessed"}[t.Access]
	if t.Size == 0 {
		return verb + " memory"
	}
	return verb + " " + count(t.Size, "byte")
}

func (t *tally) explainError() string {
	switch {
	case t.Tool == toolDriver:
		return fmt.Sprintf("The driver logged %s.", t.Error)
	case t.Call == "":
		return fmt.Sprintf("A CUDA call returned %s.", t.Error)
	}
	return fmt.Sprintf("%s returned %s.", t.Call, t.Error)
}

func (t *tally) explainRace() string {
	if t.class == parser.ClusterAccess {
		return sentence(fmt.Sprintf("%s %s at an address that is %s", t.who(), t.didAccess(), cmp.Or(t.problem, "in another block")))
	}
	var others []string
	for _, other := range t.Conflicts[:min(len(t.Conflicts), 4)] {
		where := "in another thread"
		if other.File == t.File && other.Line == t.Line && t.File != "" {
			where = "on the same line"
		} else if other.File != "" {
			where = "at " + siteOf(other.File, other.Line, "")
		}
		others = append(others, fmt.Sprintf("a %s %s", other.Access, where))
	}
	text := fmt.Sprintf("No barrier orders this %s and %s", cmp.Or(t.Access, "access"), cmp.Or(strings.Join(others, ", or "), "another thread's"))
	if t.hazards > 0 {
		text += " (" + count(t.hazards, "hazard") + ")"
	}
	return text + "."
}

func (t *tally) explainBuffer() string {
	buffer := "a buffer"
	if t.Allocation != nil {
		buffer = t.buffer()
	}
	switch t.class {
	case parser.Leak:
		if t.Count > 1 {
			return count(t.Count, "allocation") + " were never freed."
		}
		return "Nothing freed " + strings.TrimSpace(buffer+" "+t.Error) + "."
	case parser.UnusedMemory:
		return fmt.Sprintf("That much of %s was never written, so it could be smaller.", buffer)
	case parser.UninitializedCopy:
		if t.Address == nil || t.Allocation == nil {
			return "The host copied device memory that nothing had written."
		}
		return fmt.Sprintf("The host copied %s from the device, and nothing had written the one at offset %s.",
			count(t.Allocation.Size, "byte"), commas(uint64(*t.Address-t.Allocation.Base)))
	case parser.UseAfterFree:
		return fmt.Sprintf("Work in one stream can reach %s after cudaFreeAsync has freed it.", buffer)
	}
	return fmt.Sprintf("Work in one stream can reach %s before cudaMallocAsync has allocated it.", buffer)
}

// meaning says what usually lies behind such a finding.
func (t *tally) meaning() []string {
	var note string
	switch t.Kind {
	case InvalidAddress:
		note = t.addressMeaning()
	case Misaligned:
		note = "An access must be aligned to its own size. Look for a cast to a wider or vector type after an odd offset."
	case UseAfterFree:
		note = "Make the stream that frees it wait, with an event, for every stream that uses it."
	case Race:
		note = "Probably a __syncthreads() is missing between them."
		if t.warning {
			note = "racecheck rates it a warning, as it does races within a warp. The threads of a warp need not run in step: probably a __syncwarp() is missing."
		} else if t.class == parser.ClusterAccess {
			note = "Probably a cluster.sync() is missing after the blocks start or before they exit."
		}
	case Barrier:
		note = "Every thread that a barrier or its mask names must reach it, and the caller must be in the mask. Look for a branch or an early return around it."
	case Uninitialized:
		note = "cudaMalloc does not clear memory. Probably an earlier kernel or copy left part of the buffer out, or it is padding in a struct."
	case Assert:
		note = assertMeaning(t.Assertion)
	case Trap:
		note = "The code stopped itself: look for __trap(), abort() or a library's check there, and for a message printed just before."
	case StackOverflow:
		note = "Look for deep or endless recursion. cudaDeviceSetLimit(cudaLimitStackSize, ...) gives each thread more stack."
	case IllegalInstruction:
		note = "The usual causes are a bad function pointer, a bad operand of a special instruction (a barrier, TMA or MMA), or code built for another GPU."
	case Hardware:
		note = "The GPU or its link is at fault, not a kernel. Move the job to another GPU and have this one checked."
	case APIError:
		note = errorMeaning(t.Error, t.Call)
	}
	if note == "" {
		return nil
	}
	return []string{note}
}

func assertMeaning(expression string) string {
	switch lower := strings.ToLower(expression); {
	case containsAny(lower, "n_classes"):
		return "A class label is negative or not below the number of classes. Check the targets on the host."
	case containsAny(lower, "srcselectdimsize", "index out of bounds", "index_size"):
		return "An index tensor holds a value outside the dimension that it indexes, such as a token beyond an embedding table. The bug is in the data or in the code that made it."
	case containsAny(lower, "input_val", "probability tensor"):
		return "A value that must be a probability is not. It is probably a NaN from earlier in the model."
	}
	return ""
}

func errorMeaning(name, call string) string {
	switch name {
	case "cudaErrorMemoryAllocation":
		return "The GPU has too little free memory; no kernel is at fault. Check the size asked for, and what else is running on it."
	case "cudaErrorNoKernelImageForDevice", "cudaErrorInvalidDeviceFunction", "cudaErrorInvalidKernelImage":
		return "The program or one of its libraries was not built for this GPU; no kernel is at fault. Rebuild with the right -arch, or install a matching build."
	case "cudaErrorInsufficientDriver", "cudaErrorUnsupportedPtxVersion", "cudaErrorSystemDriverMismatch", "cudaErrorCompatNotSupportedOnDevice":
		return "The driver does not match the CUDA version that the program was built with; no kernel is at fault."
	case "cudaErrorNoDevice", "cudaErrorInvalidDevice", "cudaErrorDevicesUnavailable":
		return "The process cannot use that GPU. Check the device number, CUDA_VISIBLE_DEVICES, and what the container or scheduler gave it."
	case "cudaErrorLaunchOutOfResources":
		return "The block needs more registers than an SM has. Use fewer threads in a block, or __launch_bounds__."
	case "cudaErrorCudartUnloading":
		return "The call came after the runtime had shut down, probably from the destructor of a global."
	case "cudaErrorInvalidConfiguration", "cudaErrorInvalidValue":
		if name == "cudaErrorInvalidConfiguration" || strings.Contains(call, "Launch") {
			return "The kernel never ran. Check the launch: no dimension of 0, at most 1,024 threads in a block, and no more shared memory than allowed."
		} else if containsAny(call, "Memcpy", "Memset") {
			return "Nothing was copied or set. Probably the size exceeds a buffer, a pointer is bad, or the direction is wrong."
		}
	}
	return ""
}
