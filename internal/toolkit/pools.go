package toolkit

import "strings"

// A Pool is a framework's allocator. It carves many buffers from one CUDA
// allocation, and memcheck sees no overrun that stays inside that.
type Pool struct {
	Name string
	// Off is the setting, NAME=VALUE, that turns the pool off. Where there is
	// none, Advice says what to change instead.
	Off    string
	Advice string

	libraries []string // parts of the paths of its shared libraries
}

var pools = []Pool{
	{Name: "PyTorch", Off: "PYTORCH_NO_CUDA_MEMORY_CACHING=1", libraries: []string{"/libc10_cuda.so"}},
	{Name: "JAX", Off: "XLA_PYTHON_CLIENT_ALLOCATOR=platform", libraries: []string{"/xla_cuda_plugin.so", "/jaxlib/cuda/"}},
	{Name: "TensorFlow", Off: "TF_GPU_ALLOCATOR=cuda_malloc", libraries: []string{"/libtensorflow_framework.so"}},
	{Name: "CuPy", Advice: "call cupy.cuda.set_allocator(None) first", libraries: []string{"/cupy/cuda/memory."}},
	{Name: "RMM", Advice: "use rmm::mr::cuda_memory_resource, or rmm.reinitialize(pool_allocator=False)", libraries: []string{"/librmm.so", "/rmm/"}},
	{Name: "ggml", Advice: "no setting turns it off; test the operation on its own, as test-backend-ops does", libraries: []string{"/libggml-cuda.so"}},
}

// PoolsOff returns every setting, NAME=VALUE, that turns a memory pool off.
func PoolsOff() []string {
	var settings []string
	for _, pool := range pools {
		if pool.Off != "" {
			settings = append(settings, pool.Off)
		}
	}
	return settings
}

// PoolsIn returns the pools whose libraries are named in text, such as a process's memory map.
func PoolsIn(text string) []Pool {
	var found []Pool
	for _, pool := range pools {
		for _, library := range pool.libraries {
			if strings.Contains(text, library) {
				found = append(found, pool)
				break
			}
		}
	}
	return found
}
