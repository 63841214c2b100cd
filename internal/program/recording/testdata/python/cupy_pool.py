"""Stands in for CuPy, whose pool calls each hook of the thread. Each comment names a line for the test."""

import ctypes
import os
import sys
import threading
import time
import types

import gpu

hooks = []


class MemoryHook:
    def __enter__(self):
        hooks.append(self)


def allocate(offset, size):
    for hook in hooks:
        hook.malloc_postprocess(device_id=0, size=size, mem_size=size, mem_ptr=START + offset, pmem_id=1)


def launch(*offsets):
    gpu.library.launch((ctypes.c_void_p * len(offsets))(*(START + offset for offset in offsets)), ctypes.c_size_t(len(offsets)))
    time.sleep(0.01)  # Python runs a pending call once it has taken its lock again.


START = 0x7F0000000000
ctypes.CDLL(os.environ["MOCK_CUPY"])
gpu.library.start_with(ctypes.c_uint64(START), ctypes.c_size_t(1 << 20))
time.sleep(0.01)
sys.modules["cupy.cuda.memory_hook"] = types.SimpleNamespace(MemoryHook=MemoryHook)  # as if its import ended only now
launch(0)  # early

allocate(0, 512)
allocate(512, 1024)
launch(0, 512)  # both
hooks[0].free_preprocess(device_id=0, mem_size=512, mem_ptr=START, pmem_id=1)
allocate(0, 256)
launch(0, 512)  # in the place of one that was just freed
allocate(0, 2048)
launch(1024)  # over one whose free was not seen

thread = threading.Thread(target=launch, args=[0])
thread.start()
thread.join()
launch(0)  # after another thread
assert len(hooks) == 1
