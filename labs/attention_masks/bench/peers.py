"""The other implementations of masked attention, each taking [batch, seq, heads, dim]."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from types import ModuleType
from typing import Any

import torch
import torch._functorch.config
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

from labs.attention_masks.bench.patterns import Pattern, Rule
from labs.attention_masks.tiles import WINDOW
from labs.flash_attention.bench.contenders import (
    ALLOWED_ERROR,
    Attention,
    Contender,
    Problem,
    error_of,
)

FLASH_RELEASES = {"flash-attn-4": "flash_attn.cute", "flash-attn": "flash_attn"}  # best first


@dataclass(frozen=True)
class FlashAttn:
    """flash-attn 4 or 2. The calls used here are the same in both."""

    package: str
    module: ModuleType

    @property
    def versions(self) -> dict[str, str]:
        return {self.package: metadata.version(self.package)}

    def plain(self, **options: Any) -> Attention:
        return lambda q, k, v: _output(self.module.flash_attn_func(q, k, v, **options))

    def structured(self, pattern: Pattern) -> Attention:
        """Its own window call, or its variable-length call."""
        if pattern.name == "window":
            return self.plain(causal=True, window_size=(WINDOW - 1, 0))
        queries, keys = pattern.boundaries()
        options = {
            "cu_seqlens_q": queries,
            "cu_seqlens_k": keys,
            "max_seqlen_q": int(queries.diff().max()),
            "max_seqlen_k": int(keys.diff().max()),
            "causal": pattern.name == "documents",
        }

        def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            packed = (each.flatten(0, 1) for each in (q, k, v))
            return _output(self.module.flash_attn_varlen_func(*packed, **options)).view(q.shape)

        return attend


def _output(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def find_flash_attn(problem: Problem) -> FlashAttn | str:
    """The newest release that can run this here, or else why there is none."""
    if problem.device == "cpu" or torch.cuda.get_device_capability()[0] < 8:
        return "it needs an Ampere GPU or newer"
    if problem.dtype == "float32":
        return "it takes only 16-bit inputs"
    reason = "it is not installed"
    for package, module in FLASH_RELEASES.items():
        try:
            metadata.version(package)
            return FlashAttn(package, importlib.import_module(module))
        except metadata.PackageNotFoundError:
            continue
        except ImportError as error:
            reason = f"{package} is installed, but does not load: {error}"
    return reason


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # These two settings are not public. Past the first limit, FlexAttention would quietly fall
    # back to slow eager code. The second lets a compiled backward pass be run more than once.
    torch._dynamo.config.recompile_limit = 256
    torch._functorch.config.donated_buffer = False
    return torch.compile(function, dynamic=False, fullgraph=True)


def block_mask(rule: Rule, batch: int | None, heads: int | None, length: int) -> BlockMask:
    return _compiled(create_block_mask)(rule, batch, heads, length, length)


def dense_block_mask(mask: Tensor) -> BlockMask:
    batch, heads, length, _ = mask.shape
    return block_mask(lambda b, h, query, key: mask[b, h, query, key], batch, heads, length)


def flex(blocks: BlockMask, on_flash_attn: bool = False) -> Attention:
    options = {"BACKEND": "FLASH"} if on_flash_attn else None

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        inputs = (each.transpose(1, 2) for each in (q, k, v))
        return _compiled(flex_attention)(
            *inputs, block_mask=blocks, enable_gqa=True, kernel_options=options
        ).transpose(1, 2)

    return attend


def additive(mask: Tensor, dtype: str) -> Tensor:
    """SDPA turns a bool mask into this on every call, so preparing it means doing that once."""
    bias = torch.full(mask.shape, -torch.inf, dtype=getattr(torch, dtype), device=mask.device)
    return bias.masked_fill_(mask, 0)


def refusal(peer: Contender, problem: Problem, backward: bool) -> str | None:
    """Why a peer cannot be timed on this problem. That is worth a note, not the whole run."""
    try:
        error = error_of(peer, problem, backward)
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:
        first_line = str(failure).strip().partition("\n")[0]
        return f"{type(failure).__name__}: {first_line[:120]}"
    return None if error < ALLOWED_ERROR[problem.dtype] else f"its values are off by {error:.2g}"
