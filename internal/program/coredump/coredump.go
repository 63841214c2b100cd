// Package coredump has the driver write GPU core dumps, and reads them through cuda-gdb.
package coredump

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// lightweight leaves out all memory: kernels, lines and threads are enough, and
// a dump of a full card takes minutes.
const lightweight = "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"

const (
	dumpPrefix = "core.cuda."
	pipePrefix = "corepipe."
)

// IsCore reports whether path is a GPU core dump. It never reads from a pipe.
func IsCore(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	// Only the header is read, so that a cut dump is still known for one.
	var header struct {
		Ident   [elf.EI_NIDENT]byte
		Type    elf.Type
		Machine elf.Machine
	}
	return binary.Read(file, binary.LittleEndian, &header) == nil &&
		string(header.Ident[:len(elf.ELFMAG)]) == elf.ELFMAG && header.Type == elf.ET_CORE && header.Machine == elf.EM_CUDA
}

// A Folder is an absolute path that receives the dumps of one run's processes.
type Folder string

// Environment returns the settings under which a program writes a dump at a
// device fault, or lets Request work, or both. The program is not aborted.
func (f Folder) Environment(onFault, onRequest bool) []string {
	env := []string{
		"CUDA_COREDUMP_GENERATION_FLAGS=" + lightweight + ",skip_abort",
		"CUDA_COREDUMP_FILE=" + f.Stem() + "%h.%p",
	}
	if onFault {
		env = append(env, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1")
	}
	if onRequest {
		env = append(env, "CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1", "CUDA_COREDUMP_PIPE="+filepath.Join(string(f), pipePrefix+"%h.%p"))
	}
	return env
}

// Stem is how the path of each dump begins. It must end with the process's id.
func (f Folder) Stem() string { return filepath.Join(string(f), dumpPrefix) }

// Dumps lists the dumps in the folder.
func (f Folder) Dumps() []string { return f.list(dumpPrefix) }

// ByProcess maps the ids of the processes that have begun a dump to its path.
func (f Folder) ByProcess() map[int]string {
	dumps := map[int]string{}
	for _, path := range f.Dumps() {
		dumps[processOf(path)] = path
	}
	return dumps
}

func processOf(path string) int {
	id, _ := strconv.Atoi(strings.TrimPrefix(filepath.Ext(path), ".")) // The driver ends each name with it.
	return id
}

func (f Folder) list(prefix string) []string {
	entries, _ := os.ReadDir(string(f)) // A folder that cannot be read holds nothing of use.
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(string(f), entry.Name()))
		}
	}
	return paths
}

// ErrNoContext means that no process was listening for a request: none had a CUDA context.
var ErrNoContext = errors.New("no process of the program had a CUDA context")

// Request asks for a dump from each of these processes that uses the GPU, and waits until they are written.
// That ends their kernels, and each later call fails with CUDA_ERROR_LAUNCH_FAILED.
func (f Folder) Request(ctx context.Context, processes []int) error {
	return f.request(ctx, processes, f.list(pipePrefix)) // In a container of its own, a process has another id.
}

// RequestOnly is Request where other processes share the folder. It takes the ids that the processes have for themselves.
func (f Folder) RequestOnly(ctx context.Context, processes []int) error {
	isOthers := func(pipe string) bool { return !slices.Contains(processes, processOf(pipe)) }
	return f.request(ctx, processes, slices.DeleteFunc(f.list(pipePrefix), isOthers))
}

func (f Folder) request(ctx context.Context, processes []int, pipes []string) error {
	asked := 0
	for _, pipe := range pipes {
		if knock(pipe) == nil {
			asked++
		}
	}
	if asked == 0 {
		return ErrNoContext
	}
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for f.Written(processes) < asked {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the driver wrote no whole core dump: %w", context.Cause(ctx))
		case <-poll.C:
		}
	}
	return nil
}

// knock fails at once on a pipe that nobody reads.
func knock(pipe string) error {
	file, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("1\n")
	return errors.Join(err, file.Close())
}

// Written counts the dumps that none of these processes is still writing.
func (f Folder) Written(processes []int) int {
	var dumps []fs.FileInfo
	for _, path := range f.Dumps() {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			dumps = append(dumps, info)
		}
	}
	if len(dumps) == 0 {
		return 0
	}
	for _, id := range processes {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", id)) // The pattern is valid.
		for _, descriptor := range descriptors {
			if open, err := os.Stat(descriptor); err == nil {
				dumps = slices.DeleteFunc(dumps, func(dump fs.FileInfo) bool { return os.SameFile(dump, open) })
			}
		}
	}
	return len(dumps)
}

// Tidy removes the request pipes, and the folder too if it holds no dump.
func (f Folder) Tidy() error {
	for _, pipe := range f.list(pipePrefix) {
		if err := os.Remove(pipe); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(f.Dumps()) > 0 {
		return nil
	}
	return os.RemoveAll(string(f))
}
