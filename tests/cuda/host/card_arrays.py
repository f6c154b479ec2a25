"""A library of arrays in the stand-in's memory, which behave as CuPy's do."""

import ctypes

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
for function in (driver.stand_in_array, driver.stand_in_bytes_up, driver.stand_in_bytes_down):
    function.restype = ctypes.c_size_t
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def bytes_copied():
    return driver.stand_in_bytes_up() + driver.stand_in_bytes_down()


def asarray(numbers, device=0):
    """Its numbers arrive only once the legacy stream has been waited for."""
    numbers = np.ascontiguousarray(numbers)
    address = driver.stand_in_array(numbers.tobytes(), ctypes.c_size_t(numbers.nbytes or 1))
    memory = (ctypes.c_char * numbers.nbytes).from_address(address)
    return Array(np.frombuffer(memory, numbers.dtype).reshape(numbers.shape))


class Array:
    device = 0
    #: How many numbers have been asked for on the host.
    exported = 0

    def __init__(self, view):
        self._view, self.shape, self.ndim, self.dtype = view, view.shape, view.ndim, view.dtype

    def get(self):
        driver.cuStreamSynchronize(ctypes.c_void_p(1))
        return self._view.copy()

    def reshape(self, *shape):
        if self._view.flags.c_contiguous:
            return Array(self._view.reshape(*shape))
        return asarray(self.get().reshape(*shape))

    def transpose(self, order):
        return Array(self._view.transpose(order))

    def __getitem__(self, index):
        return Array(self._view[index])

    def __array__(self, *arguments, **options):
        raise TypeError("no implicit conversion")

    def __array_function__(self, *arguments):
        return NotImplemented

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None, dl_device=None, **options):
        if dl_device == (1, 0):
            Array.exported += self._view.size
            return self.get().__dlpack__(**options)
        assert stream == 1
        capsule = self._view.__dlpack__()
        # The device's type follows the pointer to the data.
        ctypes.c_int.from_address(capsule_pointer(capsule, b"dltensor") + 8).value = 2
        return capsule
