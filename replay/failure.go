package replay

import (
	"fmt"
	"slices"
	"strings"

	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// kernelFaults gives the kind of each driver error that only a kernel can cause.
var kernelFaults = map[string]cause.Kind{
	"ILLEGAL_ADDRESS":       cause.InvalidAddress,
	"INVALID_ADDRESS_SPACE": cause.InvalidAddress,
	"MISALIGNED_ADDRESS":    cause.Misaligned,
	"ASSERT":                cause.Assert,
	"HARDWARE_STACK_ERROR":  cause.StackOverflow,
	"ILLEGAL_INSTRUCTION":   cause.IllegalInstruction,
	"INVALID_PC":            cause.IllegalInstruction,
	"LAUNCH_FAILED":         cause.Other,
	"TENSOR_MEMORY_LEAK":    cause.Other,
	"LAUNCH_TIMEOUT":        cause.Hang,
}

var (
	lostDevice = []string{"NO_DEVICE", "DEVICE_UNAVAILABLE", "ECC_UNCORRECTABLE", "NVLINK_UNCORRECTABLE", "CONTAINED", "UNKNOWN"}
	badCode    = []string{"NO_BINARY_FOR_GPU", "INVALID_IMAGE", "INVALID_SOURCE", "INVALID_PTX"}

	errBadCode = fmt.Errorf("%w the code", ErrCannotRun)
)

// withFailure accounts for the error that ended a trial. A kernel's fault that
// no tool described becomes a finding of its own, for the operation that was running.
func withFailure(faults []Fault, failure *wire.Failure, running trace.OpID) ([]Fault, error) {
	name := strings.TrimPrefix(failure.Name, "CUDA_ERROR_")
	kind, isKernelFault := kernelFaults[name]
	switch {
	case slices.Contains(lostDevice, name):
		return nil, fmt.Errorf("the GPU was lost: %s", failure.Message)
	case slices.Contains(badCode, name):
		return nil, fmt.Errorf("%w: %s", errBadCode, failure.Message)
	case !isKernelFault && failure.Op != 0:
		return nil, fmt.Errorf("%w operation %d: %s", ErrCannotRun, failure.Op, failure.Message)
	case !isKernelFault:
		return nil, fmt.Errorf("%w: %s", ErrCannotRun, failure.Message)
	case slices.ContainsFunc(faults, func(f Fault) bool { return f.Op == running && endsKernel(f.Finding) }):
		return faults, nil
	}
	return append(faults, Fault{Op: running, Finding: &cause.Finding{
		Kind: kind, Title: "fault", OnDevice: true, Error: failure.Name, Count: 1, Tool: "driver",
		Explanation: fmt.Sprintf("The driver reported: %s. It names no line or thread.", failure.Message),
	}}), nil
}

func endsKernel(finding *cause.Finding) bool {
	return finding.OnDevice && finding.Kind != cause.Race && finding.Kind != cause.Uninitialized
}
