"""Compile each path for the GPUs that take it, with no GPU, and see that it fits them."""

import pytest
import torch

from labs.kernels import compile_mask, padding_mask, window_mask
from labs.kernels.flash import packing, passes
from labs.kernels.flash.masks import parts_of
from labs.kernels.triton_internals import IS_TESTED_TRITON
from tests.kernels.compiling import MAX_SHARED_BYTES, compile_launches

needs_gluon = pytest.mark.skipif(
    not IS_TESTED_TRITON, reason="this Triton takes the portable path on Hopper too"
)


@pytest.fixture(scope="module")
def every_kind_of_mask():
    return compile_mask(torch.ones(130, 130, dtype=torch.bool)) & window_mask(130, 130, 9)


def all_three(capability, dtype, dim, mask, batch=2, length=130):
    x = torch.empty(batch, length, 2, dim, dtype=dtype)
    lse = torch.empty(batch, 2, length)
    parts = parts_of(mask)
    settings = mask is not None, 1.0
    forward = [x, x, x, *parts[:3]]
    backward = [x, x, x, x, x, lse, *parts]
    kernels = compile_launches(capability, passes.launch_forward, forward, *settings)
    kernels += compile_launches(capability, passes.launch_backward, backward, *settings)
    kernels = [kernel for kernel in kernels if kernel.name not in ("clear_kernel", "teams_kernel")]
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
    for ptx in all_three(capability, dtype, dim, every_kind_of_mask):
        # fp32 must stay off the tensor cores, which would round it to TF32.
        on_tensor_cores = "mma.sync" in ptx or "wgmma" in ptx
        assert on_tensor_cores == (capability >= 80 and dtype != torch.float32)


@pytest.mark.parametrize(
    ("dtype", "dim", "masked"), [(torch.float16, 64, False), (torch.bfloat16, 128, True)], ids=str
)
@needs_gluon
def test_the_hopper_path_fits(dtype, dim, masked, every_kind_of_mask):
    for ptx in all_three(90, dtype, dim, every_kind_of_mask if masked else None):
        assert "wgmma" in ptx and "cp.async.bulk.tensor" in ptx


@pytest.mark.parametrize(
    ("capability", "dtype", "dim"),
    [pytest.param(90, torch.bfloat16, 128, marks=needs_gluon), (89, torch.float16, 64)],
    ids=["hopper", "portable"],
)
def test_another_length_batch_or_broadcast_compiles_nothing(capability, dtype, dim):
    def compiled(batch, length, mask_batch, mask_heads):
        mask = compile_mask(torch.ones(mask_batch, mask_heads, length, length, dtype=torch.bool))
        mask &= padding_mask(torch.arange(batch), length) & window_mask(length, length, 9)
        return all_three(capability, dtype, dim, mask, batch, length)

    first = compiled(2, 130, 1, 1)
    for sizes in [(1, 16, 1, 2), (3, 127, 3, 1), (16, 256, 1, 1)]:
        assert compiled(*sizes) == first


@pytest.mark.parametrize("capability", [75, 80, 89, 90])
def test_packing_fits_and_is_the_same_kernels_at_any_length(capability):
    found = []
    for shape in [(2, 2, 256, 256), (1, 1, 255, 255), (3, 1, 1, 2052)]:
        mask = torch.empty(shape, dtype=torch.bool)
        found.append(compile_launches(capability, packing.pack, [mask]))
    kernels = set(found[0])
    assert all(set(each) == kernels for each in found)
    assert sorted(kernel.name for kernel in kernels) == ["list_kernel", *3 * ["pack_kernel"]]
    assert max(kernel.metadata.shared for kernel in kernels) <= MAX_SHARED_BYTES[capability]
    assert any("ld.global.v4" in kernel.asm["ptx"] for kernel in kernels)
