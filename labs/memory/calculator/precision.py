"""The bytes in a weight, an activation and a cached value, from a config and the flags."""

from dataclasses import replace

from labs.kit.errors import UsageError
from labs.memory.architecture import Config
from labs.memory.calculator import quantization
from labs.memory.footprint import Plan

DTYPE_BYTES = {
    "float64": 8,
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "float8_e4m3fn": 1,
    "float8_e4m3fnuz": 1,
    "float8_e5m2": 1,
    "float8_e5m2fnuz": 1,
}


def dtype_of(config: Config) -> str | None:
    """transformers 5 renamed `torch_dtype` to `dtype`."""
    dtype = config.get("dtype") or config.get("torch_dtype")
    return None if dtype is None else str(dtype).removeprefix("torch.")


def with_weights_of(plan: Plan, weight_bytes: float) -> Plan:
    """A whole model can be cast to 16 bits or more. Any other size is for its weights alone."""
    if weight_bytes in (2, 4, 8):
        return replace(plan, value_bytes=weight_bytes, weight_bytes=None)
    return replace(plan, weight_bytes=weight_bytes)


def as_configured(
    plan: Plan, config: Config, model: quantization.Model, weight_bytes: float | None = None
) -> Plan:
    """`weight_bytes` takes the place of the config's dtype."""
    dtype = dtype_of(config)
    if dtype in DTYPE_BYTES:
        plan = with_weights_of(plan, DTYPE_BYTES[dtype])
    elif dtype is not None and weight_bytes is None:
        raise UsageError(
            f"The config's dtype is {dtype!r}, and not one of {', '.join(DTYPE_BYTES)}. Give the "
            "size of a weight with --bytes."
        )
    quantized = quantization.read(config, model, plan.value_bytes)
    if quantized is None:
        return plan if weight_bytes is None else with_weights_of(plan, weight_bytes)
    if weight_bytes is not None:
        raise UsageError(
            f"--bytes cannot count here: the config's weights are already quantised by "
            f"{quantized.method}. Leave it out."
        )
    cache_bytes = plan.cache_bytes or quantized.cache_bytes
    return replace(plan, quantization=quantized, weight_bytes=None, cache_bytes=cache_bytes)
