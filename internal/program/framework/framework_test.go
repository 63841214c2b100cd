package framework

import "testing"

func TestIsUserPython(t *testing.T) {
	for file, want := range map[string]bool{
		"train.py": true, "/home/me/model/linear.py": true, "/tmp/torchinductor_me/ab/cab.py": true,
		"linear.py": false, "kernel.cu": false, "<string>": false, "/usr/lib/python3.12/runpy.py": false,
		"/opt/venv/site-packages/torch/nn/functional.py": false, `C:\Python\Lib\site-packages\torch\_ops.py`: false,
	} {
		if got := IsUserPython(file); got != want {
			t.Errorf("IsUserPython(%q) = %v", file, got)
		}
	}
}

func TestAKernelsParametersDoNotMakeItPyTorchs(t *testing.T) {
	for signature, want := range map[string]bool{
		"at::native::pack<4>": true,
		"void at::native::elementwise_kernel<(int)128, F>(int, T2)":                                  true,
		"void (anonymous namespace)::kernel_with_index<int, at::native::arange_cuda_out>(T1, T2)":    true,
		"void cub::DeviceScanKernel<(bool)0, (unsigned int)4, at::cuda::cub::Policy>(T1)":            true,
		"void vision::ops::<unnamed>::nms_kernel_impl<float>(int, double)":                           true,
		"void lltm_forward<float>(at::GenericPackedTensorAccessor<T1>, at::TensorAccessor<T1>)":      false,
		"dropout(float *, at::PhiloxCudaState)":                                                      false,
		"void (anonymous namespace)::sample<(int)4>(int, std::array<at::PhiloxCudaState, (int)2> *)": false,
		"void format::kernel(int)": false,
	} {
		for _, file := range []string{"", "kernel.cu"} {
			if got := OwnsKernel(file, signature); got != want {
				t.Errorf("OwnsKernel(%q, %q) = %v", file, signature, got)
			}
		}
	}
}
