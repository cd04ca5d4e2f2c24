"""Import this before CuPy, and its real pool runs on the simulated driver.

The real CUDA runtime refuses that driver. So the runtime functions that the pool needs are
replaced, where CuPy's modules take them from one another.
"""

import ctypes
import functools
from ctypes import c_int, c_size_t, c_void_p, py_object

from cupy_backends.cuda.api import runtime

context = c_void_p()
replacements = []


@functools.cache
def driver():
    """As with the real runtime, the first use loads it."""
    library = ctypes.CDLL("libcuda.so.1")
    library.cuInit(0)
    library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    return library


def replace(name, result, *parameters):
    def decorate(function):
        replacements.append(ctypes.PYFUNCTYPE(result, *parameters, c_int)(function))
        ctypes.pythonapi.PyCapsule_SetPointer(
            py_object(runtime.__pyx_capi__[name]), replacements[-1]
        )

    return decorate


@replace("getDevice", c_int)
def get_device(_):
    return 0


@replace("getDeviceCount", c_int)
def count_devices(_):
    return 1


@replace("malloc", c_size_t, c_size_t)
def malloc(size, _):
    block = c_size_t()
    driver().cuCtxSetCurrent(context)
    assert driver().cuMemAlloc_v2(ctypes.byref(block), c_size_t(size)) == 0
    return block.value


def use_a_pool_that_can_run_out():
    """A replacement cannot raise the runtime's error, so this pool gets its memory another way."""
    import cupy

    class Memory(cupy.cuda.memory.BaseMemory):
        def __init__(self, size):
            block = c_size_t()
            driver().cuCtxSetCurrent(context)
            if status := driver().cuMemAlloc_v2(ctypes.byref(block), c_size_t(size)):
                raise runtime.CUDARuntimeError(status)
            self.ptr, self.size, self.device_id = block.value, size, 0

        def __del__(self):
            if self.ptr:
                driver().cuMemFree_v2(c_size_t(self.ptr))

    pool = cupy.cuda.MemoryPool(lambda size: cupy.cuda.MemoryPointer(Memory(size), 0))
    cupy.cuda.set_allocator(pool.malloc)


@replace("free", py_object, c_size_t)
def free(block, _):
    driver().cuMemFree_v2(c_size_t(block))
