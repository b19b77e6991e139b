"""Compile each path for the GPUs that take it, with no GPU, and see that it fits them."""

import pytest
import torch
import triton

from labs.kernels import compile_mask, window_mask
from labs.kernels.flash import operators, packing
from labs.kernels.flash.call import Gradients
from labs.kernels.flash.hopper import launch as hopper
from labs.kernels.flash.masks import parts_of
from labs.kernels.flash.portable import launch as portable
from tests.kernels.compiling import MAX_SHARED_BYTES, compiling_for


@pytest.fixture(scope="module")
def every_kind_of_mask():
    return compile_mask(torch.ones(130, 130, dtype=torch.bool)) & window_mask(130, 130, 9)


def all_three(path, device, capability, dtype, dim, mask):
    x, lse = torch.empty(2, 130, 2, dim, dtype=dtype), torch.empty(2, 2, 130)
    call = operators._call(x, x, x, x, lse, parts_of(mask), mask is not None, 1.0)
    with compiling_for(capability) as kernels:
        path.forward(call, device)
        path.backward(call, Gradients(x, x, x, x, lse, team=1), device)
    assert len(kernels) == 3
    assert max(kernel.metadata.shared for kernel in kernels) <= MAX_SHARED_BYTES[capability]
    return [kernel.asm["ptx"] for kernel in kernels]


# Each tile size at its largest head, on the GPU with the least shared memory that uses it.
@pytest.mark.parametrize(
    ("capability", "dtype", "dim"),
    [
        (75, torch.float16, 64),
        (75, torch.bfloat16, 96),
        (75, torch.float32, 256),
        (80, torch.bfloat16, 128),
        (89, torch.float16, 64),
        (89, torch.bfloat16, 80),
        (89, torch.float16, 256),
        (90, torch.bfloat16, 256),
        (90, torch.float32, 16),
    ],
    ids=str,
)
def test_the_portable_path_fits(capability, dtype, dim, every_kind_of_mask):
    for ptx in all_three(portable, capability, capability, dtype, dim, every_kind_of_mask):
        # fp32 must stay off the tensor cores, which would round it to TF32.
        on_tensor_cores = "mma.sync" in ptx or "wgmma" in ptx
        assert on_tensor_cores == (capability >= 80 and dtype != torch.float32)


@pytest.mark.parametrize(
    ("dtype", "dim", "masked"), [(torch.float16, 64, False), (torch.bfloat16, 128, True)], ids=str
)
def test_the_hopper_path_fits(dtype, dim, masked, every_kind_of_mask):
    if triton.__version__.rpartition(".")[0] not in operators.GLUON_RELEASES:
        pytest.skip("this Triton takes the portable path on Hopper too")
    for ptx in all_three(hopper, 132, 90, dtype, dim, every_kind_of_mask if masked else None):
        assert "wgmma" in ptx and "cp.async.bulk.tensor" in ptx


@pytest.mark.parametrize(("capability", "keys"), [(75, 255), (80, 256), (89, 256), (90, 256)])
def test_packing_fits(capability, keys):
    with compiling_for(capability) as kernels:
        packing.pack(torch.empty(2, 2, 256, keys, dtype=torch.bool))
    assert max(kernel.metadata.shared for kernel in kernels) <= MAX_SHARED_BYTES[capability]
    assert ("ld.global.v4" in kernels[0].asm["ptx"]) == (keys == 256)
