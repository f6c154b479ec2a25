"""A library of arrays in the stand-in's memory, which behave as CuPy's do."""

import ctypes
from types import SimpleNamespace

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
for name in ("array", "bytes_up", "bytes_down", "bytes_held"):
    getattr(driver, f"stand_in_{name}").restype = ctypes.c_size_t
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def bytes_copied():
    """Across the bus, by Talweg or by this library."""
    return driver.stand_in_bytes_up() + driver.stand_in_bytes_down() + Array.copied


def device_type(capsule):
    """It follows the pointer to the data."""
    return ctypes.c_int.from_address(capsule_pointer(capsule, b"dltensor") + 8)


def made(numbers):
    """Its numbers arrive only once the legacy stream has been waited for."""
    numbers = np.asarray(numbers, order="C")
    address = driver.stand_in_array(numbers.tobytes(), ctypes.c_size_t(numbers.nbytes or 1))
    memory = (ctypes.c_char * numbers.nbytes).from_address(address)
    return Array(np.frombuffer(memory, numbers.dtype).reshape(numbers.shape))


def asarray(numbers, device=0):
    Array.copied += np.asarray(numbers).nbytes
    return made(numbers)


def from_dlpack(array):
    capsule = array.__dlpack__(stream=1, max_version=(1, 0), copy=None)
    assert array.__dlpack_device__() == (device_type(capsule).value, 0) == (2, 0)
    device_type(capsule).value = 1
    lent = SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: (1, 0))
    view = np.from_dlpack(lent)
    return made(view.astype(Array.widest)) if view.dtype != Array.widest else Array(view)


class Array:
    device = 0
    copied = 0
    #: By default JAX narrows doubles.
    widest = np.float64

    def __init__(self, view):
        self._view, self.shape, self.ndim, self.dtype = view, view.shape, view.ndim, view.dtype

    def _numbers(self):
        driver.cuCtxSynchronize()
        return self._view.copy()

    def get(self):
        Array.copied += self._view.nbytes
        return self._numbers()

    def reshape(self, *shape):
        view = self._view.reshape(*shape)
        return (
            Array(view)
            if np.may_share_memory(view, self._view)
            else made(self._numbers().reshape(*shape))
        )

    def transpose(self, order):
        return Array(self._view.transpose(order))

    def astype(self, dtype, copy=True):
        return made(self._numbers().astype(dtype))

    def __mul__(self, number):
        return made(self._numbers() * number)

    def __getitem__(self, index):
        return Array(self._view[index])

    def __array__(self, *arguments, **options):
        raise TypeError("no implicit conversion")

    def __array_function__(self, function, types, arguments, options):
        if function not in (np.stack, np.concatenate):
            return NotImplemented
        return made(function([each._numbers() for each in arguments[0]], *arguments[1:], **options))

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None):
        assert stream == 1
        capsule = self._view.__dlpack__()
        device_type(capsule).value = 2
        return capsule
