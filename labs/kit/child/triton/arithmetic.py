"""The operations that compute one value from others, and touch no memory."""

import operator
import re
from functools import cache

import numpy as np

from labs.kit.child.triton import libdevice
from labs.kit.child.triton.errors import Unsupported
from labs.kit.child.triton.ir import Operation
from labs.kit.child.triton.numbers import (
    Function,
    Value,
    divide_toward_zero,
    high_half_of_product,
    on_unsigned,
    to_float,
    to_integer,
    unsigned,
)

SAME_IN_NUMPY = "ceil cos exp exp2 floor log log2 sin sqrt"
PLAIN: dict[str, Function] = {
    **{f"math.{name}": getattr(np, name) for name in SAME_IN_NUMPY.split()},
    "math.absf": np.abs,
    "math.absi": np.abs,
    "math.rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "arith.addi": operator.add,
    "arith.addf": operator.add,
    "arith.subi": operator.sub,
    "arith.subf": operator.sub,
    "arith.muli": operator.mul,
    "arith.mulf": operator.mul,
    "arith.negf": operator.neg,
    "arith.divf": operator.truediv,
    "arith.divsi": divide_toward_zero,
    "arith.divui": on_unsigned(operator.floordiv),
    "arith.ceildivsi": lambda x, y: -(-x // y),
    "arith.remf": np.fmod,
    "arith.remsi": np.fmod,
    "arith.remui": on_unsigned(np.fmod),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.shrui": on_unsigned(operator.rshift),
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": on_unsigned(np.maximum),
    "arith.minui": on_unsigned(np.minimum),
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "tt.precise_divf": operator.truediv,
    "tt.precise_sqrt": np.sqrt,
    "tt.mulhiui": on_unsigned(high_half_of_product),
    "tt.cat": lambda x, y: np.concatenate([x, y]),
    "tt.join": lambda x, y: np.stack([x, y], axis=-1),
    "tt.unsplat": lambda x: x.flat[0],
}
COMPARISONS: dict[str, Function] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
# Assembly that is one well-known instruction, by its first word.
INSTRUCTIONS = {"tanh": "tanh", "ex2": "exp2", "lg2": "log2", "rsqrt": "rsqrt", "sqrt": "sqrt"}


@cache
def function(operation: Operation) -> Function | None:
    """What computes its one result, or None for any other kind of operation."""
    if operation.name in ("arith.addi", "arith.subi") and operation.type.dtype == np.bool_:
        return operator.xor
    return PLAIN.get(operation.name) or _cast(operation) or _shaper(operation) or _other(operation)


def _cast(operation: Operation) -> Function | None:
    match operation.name:
        case "arith.extf" | "arith.truncf" | "tt.fp_to_fp":
            toward_zero = operation.attribute("rounding") == "rtz"
            return lambda x: to_float(x, operation.type.dtype, toward_zero)
        case "arith.extsi" | "arith.sitofp":
            dtype = operation.type.dtype  # and a signed bit is 0 or -1
            return lambda x: -x.astype(dtype) if x.dtype == np.bool_ else x.astype(dtype)
        case "arith.extui" | "arith.uitofp":
            return lambda x: unsigned(x).astype(operation.type.dtype)
        case "arith.trunci":
            dtype = operation.type.dtype
            return lambda x: (x & 1 if dtype == np.bool_ else x).astype(dtype)
        case "arith.fptosi":
            return lambda x: to_integer(x, operation.type.dtype)
        case "arith.fptoui":
            dtype = operation.type.dtype
            return lambda x: to_integer(x, np.dtype(f"u{dtype.itemsize}")).view(dtype)
        case "arith.bitcast" | "tt.bitcast":
            return lambda x: x.view(operation.type.dtype)
    return None


def _shaper(operation: Operation) -> Function | None:
    match operation.name:
        case "tt.splat":
            return lambda x: np.full(operation.type.shape, x, x.dtype)
        case "tt.broadcast":
            return lambda x: np.broadcast_to(x, operation.type.shape)
        case "tt.reshape" | "tt.expand_dims":
            return lambda x: x.reshape(operation.type.shape)
        case "tt.trans":
            listed = re.findall(r"array<i32: ([^>]*)>", operation.text)[0]
            order = [int(axis) for axis in listed.split(",")]
            return lambda x: x.transpose(order)
        case "tt.gather":
            axis = int(operation.attribute("axis") or 0)
            return lambda x, at: np.take_along_axis(x, at % x.shape[axis], axis)
    return None


def _other(operation: Operation) -> Function | None:
    match operation.name:
        case "arith.constant" | "ub.poison" | "tt.make_range":
            value = _constant(operation)
            return lambda: value
        case "arith.cmpi" | "arith.cmpf":
            return _comparison(operation)
        case "arith.select":
            return lambda test, x, y: np.where(test, x, y) if test.ndim else (x if test else y)
        case "tt.addptr":
            size = np.int64(operation.pointee.itemsize)
            return lambda pointer, offset: pointer + offset * size
        case "tt.clampf" if operation.attribute("propagateNan") == "all":
            return lambda x, low, high: np.minimum(np.maximum(x, low), high)
        case "tt.clampf":
            return lambda x, low, high: np.fmin(np.fmax(x, low), high)
        case "tt.histogram":
            return lambda x, mask=True: _histogram(x, mask, *operation.type.shape)
        case "math.erf" | "math.fma":
            return libdevice.function(operation.name.removeprefix("math."), operation.type.dtype)
        case "tt.extern_elementwise":
            return libdevice.function(str(operation.attribute("symbol")), operation.type.dtype)
        case "tt.elementwise_inline_asm":
            return _assembly(operation)
    return None


def _constant(operation: Operation) -> Value:
    if operation.text in ("true", "false"):
        return np.bool_(operation.text == "true")
    shape = operation.type.shape
    dtype = operation.type.dtype
    if operation.name == "ub.poison":  # which nothing goes on to read
        return np.zeros(shape, dtype)[()]
    if operation.name == "tt.make_range":
        return np.arange(*shape, dtype=dtype) + int(operation.attribute("start") or 0)
    written = operation.text.rpartition(" : ")[0].removeprefix("dense<").removesuffix(">")
    numbers = [_number(word, dtype) for word in re.findall(r"[\w.+-]+", written)]
    return np.resize(np.array(numbers, dtype), shape)[()]


def _number(word: str, dtype: np.dtype) -> Value:
    if word.startswith("0x"):  # the bits of a float that has no short decimal
        return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)[()]
    if dtype == np.bool_:
        return word == "true"
    return int(word) if dtype.kind == "i" else float(word)


def _comparison(operation: Operation) -> Function:
    mode = operation.mode
    if mode in ("ord", "uno"):
        return lambda x, y: (np.isnan(x) | np.isnan(y)) == (mode == "uno")
    compare = COMPARISONS[mode[-2:]]
    if operation.name == "arith.cmpi" and mode.startswith("u"):
        return lambda x, y: compare(unsigned(x), unsigned(y))
    if mode == "one":
        return lambda x, y: (x < y) | (x > y)
    if mode.startswith("u"):  # "or unordered"
        return lambda x, y: compare(x, y) | np.isnan(x) | np.isnan(y)
    return compare


def _histogram(x: Value, mask: Value, bins: int) -> Value:
    counted = x[mask & (x >= 0) & (x < bins)]
    return np.bincount(counted, minlength=bins).astype(np.int32)


def _assembly(operation: Operation) -> Function:
    code = operation.string().strip()
    if code.startswith("griddepcontrol"):  # launches never overlap here
        return lambda: np.int32(0)
    found = re.fullmatch(r"(\w+)\.approx(\.ftz)?\.f32\s+\$0,\s*\$1;", code)
    if found and found[1] in INSTRUCTIONS:
        return libdevice.function(INSTRUCTIONS[found[1]], operation.type.dtype)
    raise Unsupported(f"The inline assembly `{' '.join(code.split())[:60]}`")


def dot(a: Value, b: Value, accumulator: Value) -> Value:
    """TF32 is given all of float32's bits."""
    narrow = accumulator.dtype in (np.float16, np.float32)
    wide = np.float32 if narrow else np.float64  # which is exact for sums of int8 products
    return (a.astype(wide) @ b.astype(wide) + accumulator).astype(accumulator.dtype)
