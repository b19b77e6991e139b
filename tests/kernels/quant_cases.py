"""The float64 reference that the tests of `quantized_linear` share."""

import torch

from labs.kernels import quantize

FORMATS = ["int4", "fp8"]


def packed_weight(outputs, inputs, format, device="cpu"):
    """Every output, and every stretch of the inputs, has a size of its own: a wrong scale shows."""
    weight = torch.randn(outputs, inputs, device=device)
    weight *= torch.rand(outputs, 1, device=device) + 0.2
    weight *= 1 + torch.arange(inputs, device=device) // 128 % 3
    return quantize(weight, format)


def rounded_like_x(rows):
    """The kernel multiplies by the scale's inverse, which now and then settles a tie otherwise."""
    scales = (rows.float().abs().amax(-1, keepdim=True).double() / 448).float().clamp(min=2.0**-126)
    inverse = (1 / scales.double()).float()
    return (rows.float() * inverse).to(torch.float8_e4m3fn).double() * scales


def assert_right(out, x, packed, bias=None):
    """Allow each element one rounding to its dtype, and the error of its sum."""
    weight = packed.dequantize(torch.float64)
    rows = rounded_like_x(x) if packed.format == "fp8" and x.numel() else x.double()
    expected = rows @ weight.T
    spread = (rows**2 @ weight.T**2).sqrt()  # how far terms with errors of their own size stray
    if bias is not None:
        expected += bias
        spread += bias.abs()
    assert (out.shape, out.dtype, out.device) == (expected.shape, x.dtype, x.device)
    assert out.is_contiguous()
    eps = torch.finfo(x.dtype).eps
    if packed.format == "int4":
        of_a_term = 2 * eps + 1e-5  # with many rows, the weight is rounded to x's dtype
    elif x.is_cuda:
        of_a_term = 4e-3  # fp8 tensor cores keep fewer bits of a sum, and hold each for 256 terms
    else:
        of_a_term = 1e-5
    allowed = 0.51 * eps * expected.abs() + of_a_term * spread + 1e-7
    wrong = ~((out.double() - expected).abs() <= allowed)
    assert not wrong.any(), f"{wrong.sum()} wrong, first at {wrong.nonzero()[0].tolist()}"
