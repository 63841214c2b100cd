"""Tells the recorder of each block of CuPy's pool. cupy.cc runs this in the program's main thread."""

import ctypes
import sys
from typing import Any


def follow(callback_address: int) -> None:
    changed = ctypes.PYFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int64)(callback_address)
    base: Any = sys.modules["cupy.cuda.memory_hook"].MemoryHook  # It imports nothing that the program has not.

    class Hook(base):  # type: ignore[misc]
        name = "trace-triage"

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, **_: int) -> None:
            if mem_ptr:
                changed(mem_ptr, mem_size)

        def free_preprocess(self, mem_ptr: int, mem_size: int, **_: int) -> None:
            changed(mem_ptr, -mem_size)

    Hook().__enter__()
