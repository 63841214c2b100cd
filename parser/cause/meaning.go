package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trace-triage/parser"
)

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
	return slices.DeleteFunc([]string{note, t.libraryMeaning()}, func(note string) bool { return note == "" })
}

// inClosedLibrary says that the fault is in a kernel that the user cannot rebuild.
func (t *tally) inClosedLibrary() bool {
	return t.OnDevice && t.File == "" && t.launchedBy.library != ""
}

func (t *tally) libraryMeaning() string {
	if !t.inClosedLibrary() || t.Kind != InvalidAddress && t.Kind != Misaligned && t.Kind != Uninitialized {
		return ""
	}
	return fmt.Sprintf("The kernel is %s's, so check the pointers, sizes and strides that %s is given.",
		t.launchedBy.library, cmp.Or(t.launchedBy.function, "the library"))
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

// vagueMeaning says what an error that has no cause of its own may stand for.
func vagueMeaning(name string) string {
	switch {
	case name == "cudaErrorStreamCaptureInvalidated":
		return "An earlier call failed, or was not allowed, while a graph was being captured."
	case strings.HasSuffix(name, "_ALLOC_FAILED") || strings.HasSuffix(name, "_NOT_INITIALIZED"):
		return name + " often means that the GPU's memory is full. It is also how an earlier kernel's fault surfaces."
	}
	return name + " is often how an earlier kernel's fault surfaces."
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
