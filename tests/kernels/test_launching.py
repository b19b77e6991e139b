"""A replayed launch hands the driver what the compiled kernel expects. The driver is a mock."""

import ctypes
import re
import struct
from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler import CompiledKernel

from labs.kernels import driver, launching
from labs.kernels.gemm import paths
from labs.kernels.gpus import Gpu
from labs.kernels.launching import launch, replay
from labs.kernels.triton_internals import IS_TESTED_TRITON, Variable
from tests.kernels.compiling import compiling_for

pytestmark = pytest.mark.skipif(not IS_TESTED_TRITON, reason="nothing is replayed")


@pytest.fixture
def cuda(monkeypatch):
    """Tensors on the CPU stand for a GPU's. `cuda.launched` has 8 bytes of each parameter."""
    cuda = MagicMock(launched=[])

    def launch_kernel(config, function, locations, extra):
        cuda.launched.append([ctypes.c_int64.from_address(each).value for each in locations])
        return 0

    cuda.cuLaunchKernelEx.side_effect = launch_kernel
    for name in ("cuTensorMapEncodeTiled", "cuTensorMapReplaceAddress"):
        getattr(cuda, name).return_value = 0
    monkeypatch.setattr(driver, "library", lambda: cuda)
    monkeypatch.setattr(launching, "_recordings", {})
    monkeypatch.setattr(launching, "current_stream", lambda device: 0)
    monkeypatch.setattr(launching, "current_device", lambda: -1)
    monkeypatch.setattr(launching, "gpu_at", lambda device: Gpu(90, 132))
    monkeypatch.setattr(launching, "_this_thread", launching.ThreadState())
    monkeypatch.setattr(
        launching, "empty_on_gpu", lambda shape, _, dtype: torch.empty(shape, dtype=dtype)
    )
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(CompiledKernel, "_init_handles", lambda kernel: None)
    with compiling_for(90) as cuda.kernels:
        yield cuda


@triton.jit
def scaled_kernel(x, y, scratch, out, sizes, factor, absent, BLOCK: tl.constexpr):
    place = tl.arange(0, BLOCK)
    tl.store(scratch + place, tl.load(x + place * sizes[0]) + tl.load(y + place * sizes[1]))
    tl.store(out + place, tl.load(scratch + place) * factor)


def scaled(gpu, x, y, factor):
    out = x.new_empty(4)
    sizes = Variable(x.stride(0)), Variable(y.stride(0))
    launch(scaled_kernel, 1, x, y[4:], x.new_empty(12)[8:], out, sizes, factor, None, 4)
    return [out]


def test_a_later_call_is_not_worked_out_again_and_has_its_own_addresses(cuda):
    same = torch.zeros(8)
    replay(scaled, (same, same), 0.5)  # two inputs that are one tensor must not be mixed up
    x, y = torch.zeros(2, 8)
    (out,) = replay(scaled, (x, y), 0.5)
    assert len(cuda.kernels) == 1
    x_at, y_at, scratch_at, out_at, *rest = cuda.launched[1]
    assert (x_at, y_at, out_at) == (x.data_ptr(), y[4:].data_ptr(), out.data_ptr())
    assert scratch_at % 64 == 32
    assert rest == [1, 1, *struct.unpack("i", struct.pack("f", 0.5)), 0, 0]


@pytest.mark.parametrize(
    ("x", "factor", "is_same_kernel"),
    [
        (torch.zeros(9), 0.5, True),
        (torch.zeros(128)[::16], 0.5, True),
        (torch.zeros(8), 2.0, True),
        (torch.zeros(9)[1:], 0.5, False),
        (torch.zeros(8).half(), 0.5, False),
    ],
    ids=["shape", "stride", "setting", "alignment", "dtype"],
)
def test_anything_else_is_worked_out_again(cuda, x, factor, is_same_kernel):
    replay(scaled, (torch.zeros(8), torch.zeros(8)), 0.5)
    replay(scaled, (x, torch.zeros(8)), factor)
    first, second = cuda.kernels
    assert (first is second) == is_same_kernel


def test_a_matmuls_parameters_are_those_that_its_ptx_declares(cuda):
    a, b = torch.zeros(2, 256, 256, dtype=torch.float16)
    (out,) = replay(paths.on_gpu, (a, b.T, None), False)
    declared = re.findall(r"\.param [^\n]*_param_\d+", cuda.kernels[0].asm["ptx"])
    assert len(cuda.launched[0]) == len(declared)
    pointed_at = [call.args[1] for call in cuda.cuTensorMapReplaceAddress.call_args_list]
    assert pointed_at == [a.data_ptr(), b.data_ptr(), out.data_ptr()]


def test_a_launch_that_the_driver_refuses_raises(cuda):
    cuda.cuLaunchKernelEx.side_effect = lambda *_: 701
    with pytest.raises(RuntimeError, match="CUDA error 701"):
        replay(scaled, (torch.zeros(8), torch.zeros(8)), 0.5)
