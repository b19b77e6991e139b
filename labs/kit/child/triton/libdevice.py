"""NVIDIA's maths library, by the symbols that Triton calls. Floats are worked out in float64."""

import re

import numpy as np
import torch

from labs.kit.child.triton.errors import Unsupported
from labs.kit.child.triton.numbers import (
    Function,
    Value,
    high_half_of_product,
    on_unsigned,
    to_integer,
    unsigned,
)


def _from_torch(function: Function) -> Function:
    return lambda x: function(torch.from_numpy(np.array(x))).numpy()


def _round_half_away(x: Value) -> Value:
    return np.trunc(x + np.copysign(0.5, x))


def _gamma(x: Value) -> Value:
    sign = np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1)
    return sign * np.exp(_from_torch(torch.lgamma)(x))


def _norm(*sides: Value) -> Value:
    return np.sqrt(sum(side * side for side in sides))


def _on_bits(function: Function) -> Function:
    """`function` is given each number's bits as a string, the highest first."""

    def each(x: Value) -> Value:
        width = 8 * x.dtype.itemsize
        counts = [function(f"{number:0{width}b}") for number in unsigned(x).flat]
        return np.array(counts, np.uint64).reshape(x.shape)

    return each


SAME_IN_NUMPY = (
    "abs cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmod hypot isinf isnan ldexp log "
    "log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc"
)
SAME_IN_TORCH = "erf erfc erfcx erfinv"
FUNCTIONS: dict[str, Function] = {
    **{name: getattr(np, name) for name in SAME_IN_NUMPY.split()},
    **{name: _from_torch(getattr(torch.special, name)) for name in SAME_IN_TORCH.split()},
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "cospi": lambda x: np.cos(np.pi * x),
    "sinpi": lambda x: np.sin(np.pi * x),
    "exp10": lambda x: 10.0**x,
    "pow": np.power,
    "powi": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "norm3d": _norm,
    "norm4d": _norm,
    "rnorm3d": lambda *sides: 1 / _norm(*sides),
    "rnorm4d": lambda *sides: 1 / _norm(*sides),
    "fma": lambda x, y, z: x * y + z,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "fdivide": np.divide,
    "remainder": lambda x, y: x - y * np.rint(x / y),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "scalbn": np.ldexp,
    "logb": lambda x: np.floor(np.log2(np.abs(x))),
    "ilogb": lambda x: np.floor(np.log2(np.abs(x))),
    "nearbyint": np.rint,
    "llrint": np.rint,
    "round": _round_half_away,
    "llround": _round_half_away,
    "finite": np.isfinite,
    "isfinite": np.isfinite,
    "erfcinv": lambda x: _from_torch(torch.special.ndtri)(x / 2) / -np.sqrt(2),
    "normcdf": _from_torch(torch.special.ndtr),
    "normcdfinv": _from_torch(torch.special.ndtri),
    "lgamma": _from_torch(torch.lgamma),
    "tgamma": _gamma,
    "cyl_bessel_i0": _from_torch(torch.special.i0),
    "cyl_bessel_i1": _from_torch(torch.special.i1),
    "j0": _from_torch(torch.special.bessel_j0),
    "j1": _from_torch(torch.special.bessel_j1),
    "y0": _from_torch(torch.special.bessel_y0),
    "y1": _from_torch(torch.special.bessel_y1),
    "llabs": np.abs,
    "mulhi": high_half_of_product,
    "mul64hi": high_half_of_product,
    "umulhi": on_unsigned(high_half_of_product),
    "umul64hi": on_unsigned(high_half_of_product),
    "popc": _on_bits(lambda bits: bits.count("1")),
    "clz": _on_bits(lambda bits: len(bits) - len(bits.lstrip("0"))),
    "ffs": _on_bits(lambda bits: bits[::-1].find("1") + 1),
    "brev": _on_bits(lambda bits: int(bits[::-1], 2)),
}
ROUNDED_TO_NEAREST: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": FUNCTIONS["rsqrt"],
    "ma": FUNCTIONS["fma"],
    "maf": FUNCTIONS["fma"],
}
ROUNDINGS: dict[str, Function] = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


def function(symbol: str, dtype: np.dtype) -> Function:
    """`dtype` is the result's."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    if "_as_" in name:
        return lambda x: x.view(dtype)
    if name.startswith("nextafter"):
        return np.nextafter
    if found := re.fullmatch(r"(?:float|double)2(u?)(?:int|ll)_(r.)", name):
        integer = np.dtype(f"{found[1] or 'i'}{dtype.itemsize}")
        return lambda x: to_integer(ROUNDINGS[found[2]](x), integer).view(dtype)
    if re.fullmatch(r"\w+2(float|double)_rn", name):
        return lambda x: (unsigned(x) if name.startswith("u") else x).astype(dtype)
    if name.endswith("_rn") and name[1:-3] in ROUNDED_TO_NEAREST:
        return in_float64(ROUNDED_TO_NEAREST[name[1:-3]], dtype)
    for suffix in ("", "f", "d", "ll"):  # which says the arguments' type
        if name.removesuffix(suffix) in FUNCTIONS:
            return in_float64(FUNCTIONS[name.removesuffix(suffix)], dtype)
    raise Unsupported(f"libdevice's `{name}`")


def in_float64(exact: Function, dtype: np.dtype) -> Function:
    def rounded(*arguments: Value) -> Value:
        wide = [x if x.dtype.kind == "i" else x.astype(np.float64) for x in arguments]
        return exact(*wide).astype(dtype)

    return rounded
