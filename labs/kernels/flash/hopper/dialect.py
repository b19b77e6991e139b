"""Gluon, Triton's lower-level language. It is experimental, so only this file imports it."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

jit, constexpr_function = gluon.jit, gluon.constexpr_function
fence = hopper.fence_async_shared
mma, mma_wait = hopper.warpgroup_mma, hopper.warpgroup_mma_wait
sync_threads = getattr(gl, "barrier", None) or gl.thread_barrier  # renamed in Triton 3.7
copy_in, copy_out = tma.async_copy_global_to_shared, tma.async_copy_shared_to_global
wait_for_copies_out = tma.store_wait

__all__ = ["TensorDescriptor", "gl", "mbarrier"]


@jit
def in_each_thread(PTX: gl.constexpr):
    """Inline PTX must have a result, so it also makes a 0."""
    one_each = gl.zeros([128], gl.int32, gl.BlockedLayout([1], [32], [4], [0]))
    gl.inline_asm_elementwise(PTX + " mov.b32 $0, 0;", "=r,r", [one_each], gl.int32, False, 1)
