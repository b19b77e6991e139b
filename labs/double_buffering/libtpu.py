"""Advice for a runtime whose TPU compiler, libtpu, is older than its JAX."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from labs.kit.errors import UsageError

_TOO_OLD = re.compile(r"Unsupported version: expected <= \d+ but got \d+")


@contextmanager
def advice_if_too_old() -> Iterator[None]:
    """JAX writes a kernel in a numbered format, and an older libtpu cannot read a newer one."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if not (said := _TOO_OLD.search(str(error))):
            raise
        raise UsageError(
            "This runtime's TPU compiler, libtpu, is too old for its JAX, so no Pallas kernel can "
            "run on it. In Colab, choose the latest version under Runtime > Change runtime type. "
            'Or run `pip install -U "jax[tpu]"`, and restart the session. '
            f"The compiler said: {said[0]}."
        ) from None
