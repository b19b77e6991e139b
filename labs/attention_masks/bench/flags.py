"""The flags of `labs bench attention_masks`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import Any

from labs.attention_masks.tiles import PATTERNS
from labs.kit.measure.flags import Flags, count

_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}


class _Parser(Flags):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        options: Namespace = super().parse_args(args)
        if options.sizes and (options.batch or options.seqlen):
            self.error("--sizes takes the place of --batch and --seqlen: give one or the other")
        if options.nheads_q % options.num_heads_kv:
            heads = options.nheads_q
            kv_heads = options.num_heads_kv
            self.error(f"--num-heads-kv ({kv_heads}) must divide --nheads-q ({heads})")
        if max(options.headdim) > 256:
            self.error(f"--headdim goes up to 256, not {max(options.headdim)}")
        return options


def _sizes(text: str) -> list[tuple[int, ...]]:
    pairs = [pair.split(",") for pair in text.replace(", ", ",").split()]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ArgumentTypeError(f'{text!r} is not pairs of batch and length, like "1,1024 8,2048"')
    return [tuple(map(count, pair)) for pair in pairs]


def _gigabytes(text: str) -> float:
    try:
        size = float(text)
    except ValueError:
        size = math.nan
    if not size >= 0:
        raise ArgumentTypeError(f"{text!r} is not a number of GB")
    return size


def parser() -> ArgumentParser:
    flags = _Parser(
        "attention_masks",
        "This lab's own flags. With any of them, only the sweep of a mask against no "
        "mask is run. The default sizes are chosen to fit the device.",
    )
    add = flags.add_argument
    add("--batch", type=count, nargs="+", metavar="N", help="batch sizes")
    add("--seqlen", type=count, nargs="+", metavar="N", help="lengths")
    add("--headdim", type=count, nargs="+", metavar="N", default=[64, 128], help="default: 64 128")
    add("--sizes", type=_sizes, nargs="+", metavar="B,S", help='pairs, like "1,1024 8,2048"')
    add("--nheads-q", type=count, default=28, metavar="N", help="default: 28")
    add("--num-heads-kv", type=count, default=4, metavar="N", help="default: 4")
    add(
        "--dtype",
        type=lambda name: _DTYPES.get(name, name),
        choices=list(_DTYPES.values()),
        help="or fp16, bf16, fp32; default: float16, and float32 on a CPU",
    )
    add("--causal", action=BooleanOptionalAction, help="default: both")
    add("--no-backward", action="store_true", help="time the forward pass alone")
    add("--repeats", type=count, metavar="N", help="alternating rounds; default: 10")
    add(
        "--max-mask-gb",
        type=_gigabytes,
        metavar="GB",
        help="skip a larger bool mask, in 10⁹ bytes; default: a third of the free memory",
    )
    add("--pattern", "--mask", choices=PATTERNS, default="all-true", help="default: all-true")
    return flags
