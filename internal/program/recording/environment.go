package recording

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"trace-triage/internal/failure/sticky"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/launch"
)

const (
	injectionVariable = "CUDA_INJECTION64_PATH"
	// With this set to "off", the recorder leaves Python, PyTorch and NCCL alone.
	frameworksVariable = "TRACE_TRIAGE_FRAMEWORKS"
)

// PoisonEnvironment returns the settings, NAME=VALUE, under which a program's
// fresh device allocations are filled with 0xFF, and nothing is recorded.
func PoisonEnvironment(command []string) ([]string, error) {
	settings, err := injection(command)
	if err != nil {
		return nil, err
	}
	return append(settings, setting("POISON", true)), nil
}

// WatchEnvironment returns the settings under which a program's processes each send a ring to a watcher's socket.
func WatchEnvironment(socket string) ([]string, error) {
	library, err := toolkit.FlightRecorder()
	if err != nil {
		return nil, err
	} else if strings.ContainsAny(library, " :") {
		return nil, fmt.Errorf("LD_PRELOAD cannot name a path with a space or a colon: install trace-triage elsewhere than %s", library)
	}
	preload := "LD_PRELOAD=" + strings.TrimSpace(library+" "+os.Getenv("LD_PRELOAD"))
	// AddressSanitizer would refuse to start behind a preloaded library.
	asan := "ASAN_OPTIONS=verify_asan_link_order=0:" + os.Getenv("ASAN_OPTIONS")
	return []string{
		preload, asan, setting("WATCHER", socket), setting("FRAMEWORKS", followsFrameworks()), stickyErrors(), rankVariables(),
	}, nil
}

// WatchedDumps returns the settings under which a watched process can find its own core dump: at a stem and its id.
func WatchedDumps(stem string) []string {
	return []string{"CUDA_COREDUMP_FILE=" + stem + "%p", setting("DUMPS", stem)}
}

// IsWatched reports whether this process itself runs under those settings.
func IsWatched() bool { return os.Getenv("TRACE_TRIAGE_WATCHER") != "" }

// injection returns the settings that make the driver load the recorder.
func injection(command []string) ([]string, error) {
	if other := os.Getenv(injectionVariable); other != "" {
		return nil, fmt.Errorf("another tool, such as a profiler, holds the recorder's place (%s=%s): run without it", injectionVariable, other)
	}
	library, noLibrary := toolkit.Recorder()
	cupti, noCUPTI := toolkit.CUPTI(command)
	if err := errors.Join(noLibrary, noCUPTI); err != nil {
		return nil, err
	}
	return []string{injectionVariable + "=" + library, setting("CUPTI", strings.Join(cupti, ":"))}, nil
}

// settings returns what cuda/common/settings.cc reads.
func (o Options) settings(spool string) []string {
	launches := o.Launches
	if o.Reached {
		launches = 1
	}
	settings := []string{
		setting("SPOOL", spool), setting("POISON", false), setting("MAX_SIZE", cmp.Or(o.MaxSize, DefaultMaxSize)),
		setting("START_AT", o.firstLaunch()), setting("TRIGGERED", o.Trigger.IsSet()),
		setting("REACHED", o.Reached), setting("LAUNCHES", launches),
		setting("NO_DATA", o.NoData), setting("SYNC", o.Instrument == Sync), setting("TIMES", o.Times), setting("PADDING", o.padding()),
		setting("FRAMEWORKS", !o.NoData && followsFrameworks()), setting("COLLECTIVES", followsFrameworks()),
		stickyErrors(), rankVariables(),
	}
	if o.Instrument == Blocking {
		settings = append(settings, "CUDA_LAUNCH_BLOCKING=1")
	}
	return settings
}

func followsFrameworks() bool { return os.Getenv(frameworksVariable) != "off" }

func stickyErrors() string {
	var codes []string
	for _, each := range sticky.Errors {
		codes = append(codes, strconv.Itoa(each.Code))
	}
	return setting("STICKY", strings.Join(codes, " "))
}

func rankVariables() string {
	var names []string
	for _, pair := range launch.RankVariables {
		names = append(names, pair[:]...)
	}
	return setting("RANK_VARIABLES", strings.Join(names, " "))
}

func setting(name string, value any) string { return fmt.Sprintf("TRACE_TRIAGE_%s=%v", name, value) }
