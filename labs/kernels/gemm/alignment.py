"""Which 16-bit matrices a tensor descriptor can address, and a copy for those that it cannot.

A descriptor drives Hopper's copy engine (TMA), which moves runs of adjacent elements. The runs are
a matrix's rows or, if it is stored transposed, its columns. Both are called lines here.
"""

from enum import StrEnum

import torch
import triton
import triton.language as tl

from labs.kernels.launching import launch

_COPY_LINES, _COPY_LENGTH = 32, 256  # what one program copies


class Alignment(StrEnum):
    FULL = "every line starts on one of the cache's 32-byte sectors"
    HALF = "lines start on 16 bytes only: a descriptor reads them, but slowly"
    NONE = "a descriptor cannot address it"


def is_transposed(matrix: torch.Tensor) -> bool:
    """Whether the elements of a column lie closer together than those of a row."""
    row_stride, col_stride = matrix.stride()
    return col_stride != 1 and row_stride < col_stride


def alignment_of(matrix: torch.Tensor) -> Alignment:
    line_stride, element_stride = matrix.stride()
    length = matrix.shape[1]
    if is_transposed(matrix):
        line_stride, element_stride, length = element_stride, line_stride, matrix.shape[0]
    offsets = matrix.data_ptr() | line_stride * matrix.element_size()
    if element_stride != 1 or line_stride < length or offsets % 16:
        return Alignment.NONE
    return Alignment.HALF if offsets % 32 else Alignment.FULL


def aligned_copy(matrix: torch.Tensor) -> torch.Tensor:
    """The same values, with each line starting on a 128-byte cache line."""
    transposed = is_transposed(matrix)
    source = matrix.T if transposed else matrix
    lines, length = source.shape
    padded_length = -(-length // 64) * 64
    padded = source.new_empty((lines, padded_length))
    whole_vectors = length % 8 == 0 and alignment_of(source) is not Alignment.NONE
    constants = 8 if whole_vectors else 1, _COPY_LINES, _COPY_LENGTH
    launch(
        pad_kernel,
        -(-lines // _COPY_LINES) * -(-padded_length // _COPY_LENGTH),
        *(source, padded),
        *(lines, length, padded_length, *source.stride(), *constants),
        num_warps=4,
    )
    copy = padded[:, :length]
    return copy.T if transposed else copy


@triton.jit(do_not_specialize=["lines"])
def pad_kernel(
    source,
    padded,
    lines,
    length,
    padded_length,
    line_stride,
    element_stride,
    VECTOR: tl.constexpr,
    LINES: tl.constexpr,
    LENGTH: tl.constexpr,
):
    # These change no value. They prove to the compiler that it may load VECTOR elements at once.
    length = length // VECTOR * VECTOR
    line_stride = line_stride // VECTOR * VECTOR

    program, across = tl.program_id(0), tl.cdiv(padded_length, LENGTH)
    line = (program // across).to(tl.int64) * LINES + tl.arange(0, LINES)[:, None]
    place = (program % across).to(tl.int64) * LENGTH + tl.arange(0, LENGTH)[None, :]
    values = tl.load(
        source + line * line_stride + place * element_stride,
        mask=(line < lines) & (place < length),
        other=0.0,
        eviction_policy="evict_first",  # leave L2 to the copy, which the matmul reads next
    )
    tl.store(
        padded + line * padded_length + place, values, mask=(line < lines) & (place < padded_length)
    )
