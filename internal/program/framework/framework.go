// Package framework tells the code of frameworks and NVIDIA's libraries from their user's.
package framework

import (
	"regexp"
	"slices"
	"strings"
)

var (
	ownFile         = regexp.MustCompile(`(^|/)(aten/src|ATen|THC\w*|c10|(site|dist)-packages|torchinductor_\w+)/`)
	installedPython = regexp.MustCompile(`(site|dist)-packages|/lib/python`)
	generatedPython = regexp.MustCompile(`/torchinductor_[^/]+/|(^|/)c[a-z2-7]{51}\.py$`)
	tritonPython    = regexp.MustCompile(`/triton/(backends|compiler|runtime)/|/torch/_inductor/runtime/`)
	// The sanitizer prints Python frames without their directories.
	barePython = strings.Fields(`functional.py module.py container.py sparse.py linear.py conv.py activation.py normalization.py
		batchnorm.py loss.py rnn.py pooling.py dropout.py _tensor.py _tensor_str.py _ops.py graph.py function.py __init__.py
		_contextlib.py eval_frame.py _jit_internal.py optimizer.py
		driver.py jit.py autotuner.py compiler.py dispatcher.py triton_heuristics.py runpy.py`)

	libraryFrame = regexp.MustCompile(`(^|\()(lib(cublas|cudnn|cusparse|cusolver|cufft|curand|cutensor|npp|nvjpeg|nccl|nvinfer|` +
		`torch_cuda|tensorflow|onnxruntime)|xla_cuda_plugin)[\w-]*\.so|^(cublas|cudnn|cusparse|cusolver|cufft|curand)\w*(::| )`)
	// The match ends before the parameters, where a user's extension names PyTorch's types too.
	pyTorchKernel = regexp.MustCompile(`^(([^(]|\([\w ]+\))*[ <])?(at|vision::ops)::`)
	libraryKernel = regexp.MustCompile(`^(void )?((cublas|cublasLt|cudnn|cusparse|cusolver|cufft)::|cupyx?_|nvjet_|sm\d+_xmma_)`)
)

// Owns reports whether a source file is PyTorch's, an installed package's, or generated. Users can neither edit nor rebuild those.
func Owns(file string) bool { return ownFile.MatchString(strings.ReplaceAll(file, `\`, "/")) }

// OwnsKernel is Owns for a kernel's file. The sanitizer prints that without its folders, so the signature tells too.
func OwnsKernel(file, signature string) bool {
	return Owns(file) || IsGenerated(file) || !strings.Contains(file, "/") && pyTorchKernel.MatchString(signature)
}

// ShipsKernel reports whether a kernel comes with a framework or one of NVIDIA's libraries, so that its user does not write it.
func ShipsKernel(file, signature string) bool {
	return OwnsKernel(file, signature) || IsLibraryKernel(signature)
}

// IsUserPython reports whether a file is Python, and neither an installed package's nor the standard library's.
// What torch.compile generates from the user's model counts as theirs.
func IsUserPython(file string) bool {
	return strings.HasSuffix(file, ".py") && !installedPython.MatchString(file) && !slices.Contains(barePython, file)
}

// IsGenerated reports whether torch.compile wrote a Python file. It names each by a hash.
func IsGenerated(file string) bool { return generatedPython.MatchString(file) }

// IsTriton reports whether a Python file is one that launches Triton's kernels. Those get a tensor for each pointer.
func IsTriton(file string) bool { return tritonPython.MatchString(file) }

// IsLibraryFrame reports whether a recorded frame is in a library that launches its own kernels.
// A user's extension launches from its own file.
func IsLibraryFrame(frame string) bool { return libraryFrame.MatchString(frame) }

// IsLibraryKernel reports whether a kernel's name shows that it is NVIDIA's or a framework's own.
// That tells also where a library is linked statically, or compiles its kernels as it runs.
func IsLibraryKernel(signature string) bool { return libraryKernel.MatchString(signature) }
