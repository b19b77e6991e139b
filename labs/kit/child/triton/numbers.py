"""A GPU's integers and conversions, where they are not NumPy's."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

Value = Any  # an array, or one of NumPy's scalars
Function = Callable[..., Value]


def unsigned(x: Value) -> Value:
    """The same bits. It is also how floats are compared bit for bit."""
    return x.view(f"u{x.dtype.itemsize}")


def on_unsigned(function: Function) -> Function:
    return lambda x, y: function(unsigned(x), unsigned(y)).view(x.dtype)


def divide_toward_zero(x: Value, y: Value) -> Value:
    return (x - np.fmod(x, y)) // y


def high_half_of_product(x: Value, y: Value) -> Value:
    bits = 8 * x.dtype.itemsize
    wide = object if bits == 64 else f"{x.dtype.kind}8"
    product = np.asarray(x).astype(wide) * np.asarray(y).astype(wide)
    return np.asarray(product >> bits).astype(x.dtype)


def to_integer(x: Value, dtype: np.dtype) -> Value:
    """It saturates, and NaN becomes 0."""
    limits = np.iinfo(dtype)
    wide = np.nan_to_num(x.astype(np.float64))
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0))
    return np.where(wide >= limits.max, limits.max, inside.astype(dtype))


def to_float(x: Value, dtype: np.dtype, toward_zero: bool = False) -> Value:
    if dtype.itemsize == 1:  # fp8 saturates
        largest = float(ml_dtypes.finfo(dtype).max)
        x = np.clip(x.astype(np.float32), -largest, largest)
    elif x.dtype.itemsize == 1:
        x = x.astype(np.float32)
    nearest = x.astype(dtype)
    if not toward_zero:
        return nearest
    went_outward = np.abs(nearest.astype(np.float64)) > np.abs(x.astype(np.float64))
    return (unsigned(nearest) - went_outward).view(dtype)
