"""Inputs and results, short enough to read."""

from typing import Any

import numpy as np


def named(values: dict[str, Any]) -> str:
    return "\n".join(f"{name} = {brief(value)}" for name, value in values.items())


def brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        body = np.array2string(value, precision=3, threshold=40, edgeitems=3, suppress_small=True)
        return f"{value.dtype}{list(value.shape)}\n{body}"
    if isinstance(value, dict) and {"id", "kind"} <= value.keys():  # one of a rank's calls
        peer = {"send": " to", "recv": " from"}.get(value["kind"])
        size = f" ({value['bytes']} bytes)" if "bytes" in value else ""
        return value["kind"] + (f"{peer} {value['peer']}" if peer else "") + size
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {brief(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        more = [f"... {len(value) - 8} more"] if len(value) > 8 else []
        items = [*map(brief, value[:8]), *more]
        comma = ",\n    " if any(len(item) > 40 for item in items) else ", "
        return f"[{comma.join(items)}]"
    if isinstance(value, float):  # a count must show its last digit
        return f"{value:,.0f}" if value.is_integer() and abs(value) < 2**53 else f"{value:.6g}"
    return repr(value)
