// Package driverfault knows the driver's errors that arise while a kernel runs,
// and that a later call reports. Names are the driver's: "CUDA_ERROR_ASSERT".
package driverfault

import "trace-triage/parser/cause"

type fault struct {
	kind cause.Kind
	// losesGPU says that the card may be to blame, so a replay proves nothing.
	losesGPU bool
}

var faults = map[string]fault{
	"CUDA_ERROR_ASSERT":                {kind: cause.Assert},
	"CUDA_ERROR_HARDWARE_STACK_ERROR":  {kind: cause.StackOverflow},
	"CUDA_ERROR_ILLEGAL_ADDRESS":       {kind: cause.InvalidAddress},
	"CUDA_ERROR_ILLEGAL_INSTRUCTION":   {kind: cause.IllegalInstruction},
	"CUDA_ERROR_INVALID_ADDRESS_SPACE": {kind: cause.InvalidAddress},
	"CUDA_ERROR_INVALID_PC":            {kind: cause.IllegalInstruction},
	"CUDA_ERROR_LAUNCH_FAILED":         {kind: cause.Other},
	"CUDA_ERROR_LAUNCH_TIMEOUT":        {kind: cause.Hang},
	"CUDA_ERROR_MISALIGNED_ADDRESS":    {kind: cause.Misaligned},
	"CUDA_ERROR_TENSOR_MEMORY_LEAK":    {kind: cause.Other},

	"CUDA_ERROR_CONTAINED":            {kind: cause.Other, losesGPU: true}, // a bad access to a peer, or the hardware
	"CUDA_ERROR_ECC_UNCORRECTABLE":    {kind: cause.Hardware, losesGPU: true},
	"CUDA_ERROR_NVLINK_UNCORRECTABLE": {kind: cause.Hardware, losesGPU: true},
}

// Kind classifies an error, if it is one of those faults.
func Kind(name string) (kind cause.Kind, isFault bool) {
	f, isFault := faults[name]
	return f.kind, isFault
}

// ByKernel reports whether only a kernel's own code can cause the error.
func ByKernel(name string) bool {
	f, isFault := faults[name]
	return isFault && !f.losesGPU
}
