package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/tool"
)

const (
	gpu    = "GPU"
	worker = "worker"
	cupti  = "CUPTI"
)

func parts() []part {
	return []part{{
		name: gpu, neededBy: "run, record, replay, minimize of kernels, and diff of a program", find: findGPU,
		fix: "mend the driver until nvidia-smi works; after an upgrade that takes a reboot",
	}, {
		name: worker, neededBy: "replay, and minimize of kernels", find: path(toolkit.Worker), try: tryWorker, needs: []string{gpu},
		fix: `check that nvidia-smi works and that the GPU has free memory; if a library does not load, rebuild on this machine with "make gpu"`,
	}, {
		name: "compute-sanitizer", neededBy: "run, replay and minimize", find: findSanitizer, try: trySanitizer, needs: []string{gpu, worker},
		fix: "use one that supports this GPU and is no newer than the driver's CUDA version: put it first on PATH",
	}, {
		name: "cuda-gdb", neededBy: "core dumps, watch, run --timeout, run --tool gdb and replay --gdb",
		find: findDebugger, try: tryDebugger, needs: []string{gpu, worker},
		fix: `use one that matches the driver's CUDA version; in a container, allow it with "--cap-add SYS_PTRACE"`,
	}, {
		name: cupti, neededBy: "the recorder", find: findCUPTI,
	}, {
		name: "recorder", neededBy: "record, minimize of kernels, diff of a program, and run --poison",
		find: path(toolkit.Recorder), try: tryRecorder, needs: []string{gpu, worker, cupti},
		fix: "use a CUPTI that supports this GPU and driver: put its folder first in LD_LIBRARY_PATH, and run no profiler at the same time",
	}, {
		name: "flight recorder", neededBy: "watch", find: path(toolkit.FlightRecorder),
	}}
}

func findGPU(ctx context.Context) (string, error) {
	if err := toolkit.CheckGPU(); err != nil {
		return "", err
	}
	if _, absent := exec.LookPath("nvidia-smi"); absent == nil {
		gpus, driver, err := toolkit.QueryGPUs(ctx)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s, driver %s", strings.Join(gpus, ", "), driver), nil
	}
	// Some containers have the driver without its tools. The worker's trial will tell.
	return "present, but there is no nvidia-smi to name it", nil
}

// findSanitizer also tries the options that run gives each tool, which needs no GPU.
func findSanitizer(ctx context.Context) (string, error) {
	installed, err := toolkit.FindSanitizer(ctx)
	if err != nil {
		return installed.Path, err
	}
	found := fmt.Sprintf("%s, version %s", installed.Path, installed.Version)
	for _, each := range tool.Sanitizers {
		words, err := installed.ForProgram(tool.Check{Tool: each})
		if err = errors.Join(err, toolkit.TryOptions(ctx, installed, words)); err != nil {
			return found, err
		}
	}
	return found, nil
}

func findCUPTI(context.Context) (string, error) {
	libraries, err := toolkit.CUPTI(nil)
	return strings.Join(libraries, ", "), err
}

func path(find func() (string, error)) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return find() }
}

func findDebugger(ctx context.Context) (string, error) {
	path, version, err := toolkit.ToolVersion(ctx, toolkit.Debugger)
	if err != nil {
		return path, err
	}
	return fmt.Sprintf("%s, version %s", path, version), nil
}
