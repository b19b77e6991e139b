"""The few calls to the CUDA driver that a launch needs. They are declared in its `cuda.h`."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char, c_char_p, c_uint, c_uint32, c_uint64, c_void_p
from functools import cache

import torch

_TENSOR_MAP_BYTES = 128  # which is also how it must be aligned
_DATA_TYPES = {torch.float16: 6, torch.float32: 7, torch.bfloat16: 9}  # CUtensorMapDataType
_L2_PROMOTION_128_BYTES = 2
_NOWHERE = 2**20  # any aligned address: each launch replaces it


@cache
def library() -> ctypes.CDLL:
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuTensorMapReplaceAddress.argtypes = (c_void_p, c_void_p)
    return cuda


def error(status: int) -> RuntimeError:
    message = c_char_p()
    library().cuGetErrorString(status, byref(message))
    return RuntimeError(f"CUDA error {status}: {(message.value or b'unknown').decode()}")


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    )


def tensor_map(
    dtype: torch.dtype,
    shape: Sequence[int],
    strides: Sequence[int],
    block: Sequence[int],
    swizzle: int,
) -> ctypes.Array[c_char]:
    """A tensor descriptor as the copy engine reads it. Beyond an edge, loads give zeros."""
    memory = ctypes.create_string_buffer(2 * _TENSOR_MAP_BYTES)
    padding = -ctypes.addressof(memory) % _TENSOR_MAP_BYTES
    encoded = (c_char * _TENSOR_MAP_BYTES).from_buffer(memory, padding)
    rank = len(shape)
    # The driver lists the axes from the innermost, whose stride it takes to be one element.
    byte_strides = [stride * dtype.itemsize for stride in reversed(strides[:-1])]
    status = library().cuTensorMapEncodeTiled(
        encoded,
        _DATA_TYPES[dtype],
        rank,
        c_void_p(_NOWHERE),
        (c_uint64 * rank)(*reversed(shape)),
        (c_uint64 * rank)(*byte_strides),
        (c_uint32 * rank)(*reversed(block)),
        (c_uint32 * rank)(*[1] * rank),  # take every element
        0,  # not interleaved
        swizzle,
        _L2_PROMOTION_128_BYTES,
        0,  # fill with zeros
    )
    if status:
        raise error(status)
    return encoded
