"""A launch's global memory.

A pointer here is no real address. Its high bits say which tensor it was derived from, so a stray
one has an owner, and cannot land in another tensor or reach the process's own memory.
"""

import ctypes
import gc
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import torch

from labs.kit.child.triton.errors import KernelError, Places
from labs.kit.child.triton.numbers import Value

SLOT_BITS = 44
ORIGIN = 1 << (SLOT_BITS - 1)  # a storage starts in the middle of its slot
ProgramId = tuple[int, int, int]
Kind = Literal["load", "store", "atomic"]


@dataclass(eq=False)
class Buffer:
    """A tensor that a kernel was given, with all of the storage that it is a view of."""

    name: str  # the kernel's argument
    tensor: torch.Tensor
    address: int = field(init=False)  # the storage's, and so the same for any of its views
    bytes: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        storage = self.tensor.untyped_storage()
        self.address = storage.data_ptr()
        self.bytes = np.empty(0, np.uint8)
        if storage.nbytes():
            array = (ctypes.c_uint8 * storage.nbytes()).from_address(self.address)
            self.bytes = np.ctypeslib.as_array(array)

    @property
    def start(self) -> int:
        """How many bytes into the storage the tensor begins."""
        return int(self.tensor.storage_offset()) * self.tensor.element_size()

    def view(self, dtype: np.dtype) -> np.ndarray:
        return self.bytes[: len(self.bytes) // dtype.itemsize * dtype.itemsize].view(dtype)


@dataclass(eq=False)
class Access:
    """One block's load, store or atomic update, without the lanes that its mask turns off."""

    kind: Kind
    buffer: Buffer
    dtype: np.dtype
    indices: np.ndarray  # of elements, from the start of the storage
    program: ProgramId
    places: Places
    through_descriptor: bool
    is_masked: bool  # whether it was written with a mask
    outside: np.ndarray | None  # which of them miss the storage, if any do

    @cached_property
    def inside(self) -> np.ndarray:
        """The only indices that are really touched."""
        return self.indices if self.outside is None else self.indices[~self.outside]

    @property
    def bytes(self) -> int:
        return self.indices.size * self.dtype.itemsize


@dataclass(frozen=True)
class Descriptor:
    pointer: Value
    shape: list[int]
    strides: list[int]
    block_shape: tuple[int, ...]
    pads_with_nan: bool

    def block(self, corner: list[Value], dtype: np.dtype) -> tuple[Value, Value]:
        """The pointers of the block that starts there, and which of them are in the tensor."""
        if corner[-1] * dtype.itemsize % 16:
            raise KernelError(
                "exception",
                f"A descriptor's block must start a multiple of 16 bytes along its row, and this "
                f"one starts at element {corner[-1]}.",
            )
        pointers = self.pointer
        mask = np.True_
        sides = np.indices(self.block_shape, sparse=True)
        for side, first, size, stride in zip(sides, corner, self.shape, self.strides, strict=True):
            index = side + first
            pointers = pointers + index * (stride * dtype.itemsize)
            mask = mask & (index >= 0) & (index < size)
        return pointers, mask


class Memory:
    def __init__(self) -> None:
        self.nowhere = Buffer("", torch.empty(0, device="cpu"))  # what a wild pointer points into
        self.buffers = [self.nowhere]

    def pointer_to(self, name: str, tensor: torch.Tensor) -> np.int64:
        self.buffers.append(Buffer(name, tensor))
        slot = len(self.buffers) - 1
        return np.int64((slot << SLOT_BITS) + ORIGIN + self.buffers[slot].start)

    def split(self, pointers: np.ndarray) -> list[tuple[Buffer, np.ndarray | slice, np.ndarray]]:
        """For each buffer that these point into: which of them do, and their offsets in bytes."""
        slots = pointers >> SLOT_BITS
        first = int(slots[0])
        if (slots == first).all():
            return [(self._buffer(first), slice(None), pointers - ((first << SLOT_BITS) + ORIGIN))]
        offsets = pointers - (slots << SLOT_BITS) - ORIGIN
        lanes = {int(slot): slots == slot for slot in np.unique(slots)}
        return [(self._buffer(slot), own, offsets[own]) for slot, own in lanes.items()]

    def to_addresses(self, pointers: Value) -> Value:
        """What `data_ptr()` would say, for a kernel that turns pointers into integers."""
        flat = np.array(pointers).ravel()
        for buffer, lanes, offsets in self.split(flat):
            flat[lanes] = buffer.address + offsets
        return flat.reshape(pointers.shape)[()]

    def from_addresses(self, addresses: Value) -> Value:
        """For a kernel that is handed a table of `data_ptr()`s, as a grouped matmul is."""
        flat = np.ravel(addresses)
        pointers = np.full(flat.shape, ORIGIN)
        known = flat == 0
        self._translate(flat, pointers, known)
        if not known.all():
            self._adopt_tensors(flat[~known])
            self._translate(flat, pointers, known)
        return pointers.reshape(addresses.shape)[()]

    def _translate(self, addresses: np.ndarray, pointers: np.ndarray, known: np.ndarray) -> None:
        for slot, buffer in enumerate(self.buffers):
            offsets = addresses - buffer.address
            own = ~known & (offsets >= 0) & (offsets < len(buffer.bytes))
            pointers[own] = (slot << SLOT_BITS) + ORIGIN + offsets[own]
            known |= own

    def _adopt_tensors(self, addresses: np.ndarray) -> None:
        for tensor in gc.get_objects():
            if not issubclass(type(tensor), torch.Tensor):
                continue
            try:
                storage = tensor.untyped_storage()
                offsets = addresses - storage.data_ptr()
            except (RuntimeError, NotImplementedError):  # it has no memory of its own
                continue
            if storage.data_ptr() and ((offsets >= 0) & (offsets < storage.nbytes())).any():
                self.pointer_to("a tensor passed by address", tensor)

    def _buffer(self, slot: int) -> Buffer:
        return self.buffers[slot] if 0 < slot < len(self.buffers) else self.nowhere
