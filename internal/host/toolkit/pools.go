package toolkit

import (
	"os"
	"slices"
	"strings"
)

// A Pool is a framework's allocator. It carves many buffers from one CUDA
// allocation, and memcheck sees no overrun that stays inside that.
type Pool struct {
	Name string
	// Off is the setting, NAME=VALUE, that turns the pool off. Where there is
	// none, Advice says what to change instead.
	Off    string
	Advice string
	// Followed says that a recording has its blocks.
	Followed bool

	signs []string // parts of its libraries' paths, or what it prints when linked statically
}

// IsOff reports whether this process's environment turns the pool off.
func (p Pool) IsOff() bool { return slices.Contains(os.Environ(), p.Off) }

// PyTorch is the name of its pool.
const PyTorch = "PyTorch"

// Pools lists the known ones.
var Pools = []Pool{
	{Name: PyTorch, Off: "PYTORCH_NO_CUDA_MEMORY_CACHING=1", Followed: true, signs: []string{"/libc10_cuda.so"}},
	{Name: "JAX", Off: "XLA_PYTHON_CLIENT_ALLOCATOR=platform", signs: []string{"/xla_cuda_plugin.so", "/jaxlib/cuda/"}},
	{Name: "TensorFlow", Off: "TF_GPU_ALLOCATOR=cuda_malloc", signs: []string{"/libtensorflow_framework.so"}},
	{Name: "CuPy", Advice: "call cupy.cuda.set_allocator(None) first", Followed: true, signs: []string{"/cupy/cuda/memory."}},
	{Name: "RMM", Advice: "use rmm::mr::cuda_memory_resource, or rmm.reinitialize(pool_allocator=False)",
		signs: []string{"/librmm.so", "/rmm/"}},
	{Name: "ggml", Advice: "no setting turns it off; test the operation on its own, as test-backend-ops does",
		signs: []string{"/libggml-cuda.so", "ggml_cuda_init: "}},
}

// PoolsOff returns the settings, NAME=VALUE, that turn some pools off.
func PoolsOff(pools []Pool) []string {
	var settings []string
	for _, pool := range pools {
		if pool.Off != "" {
			settings = append(settings, pool.Off)
		}
	}
	return settings
}

// PoolsIn returns the pools that show in a process's memory map, or in its output.
func PoolsIn(text string) []Pool {
	return slices.DeleteFunc(slices.Clone(Pools), func(pool Pool) bool {
		return !slices.ContainsFunc(pool.signs, func(sign string) bool { return strings.Contains(text, sign) })
	})
}
