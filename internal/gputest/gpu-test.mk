# The tests on a real GPU, from prebuilt binaries. They need nvcc, compute-sanitizer and cuda-gdb.
# TESTS=REGEX picks some. ZOO=DIR names a folder where the test programs are already built.
# KEEP=DIR keeps each command's output and files there.
GPU_TEST := libexec/trace-triage/trace-triage-gpu-test

.PHONY: gpu-test
gpu-test:
	@test -x $(GPU_TEST) || { echo "$(GPU_TEST) is missing: use the archive that 'make dist' writes" >&2; exit 1; }
	$(GPU_TEST) -test.v -test.run '$(TESTS)' $(if $(KEEP),-test.artifacts -test.outputdir '$(KEEP)')
