"""Each exercise's inputs. A formula's case also has what the usual mistakes give."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case
from labs.kit.formulas import Expected
from labs.roofline import costs
from labs.roofline.chips import Chip

DAY = 24 * 60 * 60


def _chip(rng: Generator) -> Chip:
    return Chip(rng.uniform(400e12, 900e12), rng.uniform(2e12, 3e12))


def counting(rng: Generator) -> list[Case]:
    def case(label: str, m: int, size: int) -> Case:
        n, k = int(rng.integers(300, 500)), int(rng.integers(600, 900))
        flops, moved = costs.matmul(m, n, k, size)
        flop_slips = [
            (flops / 2, "Count the additions as well as the multiplications."),
            (m * n, "That is one for each entry of the result. Each is a sum of k products."),
            (flops - m * n, "True, but the custom is to count k additions for each entry."),
        ]
        byte_slips = [
            (moved / size, "That is in elements. Each takes `size` bytes."),
            (moved - m * n * size, "The result has to be written too."),
            (moved / size * 2, "An element is not always 2 bytes: use `size`."),
            ((2 * m * n * k + m * n) * size, "Count the fewest possible: each input is read once."),
        ]
        expected = {
            "the operations": Expected(flops, flop_slips),
            "the bytes": Expected(moved, byte_slips, "The matrices are m×k, k×n and m×n."),
        }
        return Case(label, {"m": m, "n": n, "k": k, "size": size}, expected)

    return [case("fp16", int(rng.integers(100, 200)), 2), case("one row, in fp32", 1, 4)]


def roof(rng: Generator) -> list[Case]:
    def case(label: str, *kernels: costs.Cost) -> Case:
        chip = _chip(rng)
        times = np.array([(flops / chip.peak, moved / chip.bandwidth) for flops, moved in kernels])
        overlapped = (
            times.sum(0).max(),
            "Take each kernel by itself: they do not overlap each other.",
        )
        mistakes = [
            *([overlapped] if len(kernels) > 1 else []),
            (times[:, 0].sum(), "That is the arithmetic alone. The bytes take longer here."),
            (times[:, 1].sum(), "That is the bytes alone. The arithmetic takes longer here."),
            (times.sum(), "A kernel loads while it computes, so the two times overlap."),
            (times[-1].max(), "That is only the last kernel."),
        ]
        inputs = {"kernels": [list(each) for each in kernels], **vars(chip)}
        return Case(label, inputs, {"": Expected(times.max(1).sum(), mistakes)})

    add, matmul = costs.add(2**28), costs.matmul(4096, 4096, 4096)
    return [case("an addition", add), case("a matmul", matmul), case("both", matmul, add)]


def ceilings(rng: Generator) -> list[Case]:
    small = Chip(rng.uniform(50e12, 70e12), rng.uniform(0.25e12, 0.35e12))
    return [Case("a small GPU", vars(small)), Case("a large GPU", vars(_chip(rng)))]


def fusion(rng: Generator) -> list[Case]:
    def case(shape: tuple[int, ...]) -> Case:
        arrays = {name: rng.standard_normal(shape, np.float32) for name in ("w", "v", "grad")}
        numbers = {"lr": rng.uniform(0.1, 0.3), "momentum": rng.uniform(0.6, 0.9)}
        return Case(f"weights of shape {list(shape)}", arrays | numbers)

    return [case((5,)), case((37, 50))]


def launches(rng: Generator) -> list[Case]:
    def case(layers: int, rows: int, k: int, n: int) -> Case:
        shapes = {"x": (layers, rows, k), "w": (layers, k, n), "bias": (layers, n)}
        inputs = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        return Case(f"{layers} layers, {rows} rows", inputs)

    return [case(4, 4, 6, 5), case(32, 7, 19, 12)]


def attention(rng: Generator) -> list[Case]:
    def case(label: str, queries: int | None, group: int) -> Case:
        keys, kv_heads, dim = int(rng.integers(1000, 3000)), int(rng.integers(3, 9)), 128
        sizes = (queries or keys, keys, group * kv_heads, kv_heads, dim)
        flops, moved = costs.attention(*sizes)
        q, k = 2 * sizes[0] * sizes[2] * dim, 2 * keys * kv_heads * dim
        flop_slips = [
            (flops / 2, "There are two matmuls, and each does a multiplication and an addition."),
            (flops / sizes[2], "That is for one head."),
            (flops / group, "Every query head does its own arithmetic, even on shared keys."),
        ]
        byte_slips = [
            (moved / 2, "That is half. There are four tensors, at 2 bytes a number."),
            (moved - q, "One tensor is missing. Read Q, K and V, and write the output."),
            (moved - k, "One tensor is missing. Read Q, K and V, and write the output."),
            (2 * q + 2 * k * group, "K and V have only `kv_heads` heads."),
        ]
        otherwise = "The output has Q's shape, and V has K's. The scores stay on the chip."
        expected = {
            "the operations": Expected(flops, flop_slips, "Each head does two matmuls."),
            "the bytes": Expected(moved, byte_slips, otherwise),
        }
        names = ("queries", "keys", "heads", "kv_heads", "dim")
        return Case(label, dict(zip(names, sizes, strict=True)), expected)

    return [
        case("prefill", None, 1),
        case("decode", 1, 1),
        case("decode, with 4 query heads to a key head", 1, 4),
    ]


def training(rng: Generator) -> list[Case]:
    def case(label: str, chips: int, mfu: float) -> Case:
        n, d, peak = rng.uniform(1e9, 70e9), rng.uniform(1e12, 9e12), _chip(rng).peak
        days = 6 * n * d / (chips * peak * mfu) / DAY
        mistakes = [
            (days / 6, "Each parameter costs more than one operation for each token."),
            (days / 3, "That is the forward pass alone."),
            (days * 2 / 3, "The backward pass is two matmuls for each one in the forward pass."),
            (days / 2, "A multiplication and an addition are two operations."),
            (days * chips, "That is for one chip."),
            (days * mfu, "That is at the full peak. Only the share `mfu` is achieved."),
            (days * mfu**2, "A lower utilisation should make it take longer."),
        ]
        inputs = {"parameters": n, "tokens": d, "chips": chips, "peak": peak, "mfu": mfu}
        return Case(label, inputs, {"": Expected(days, mistakes)})

    return [case("one chip, at its peak", 1, 1.0), case("512 chips", 512, rng.uniform(0.36, 0.48))]


def decoding(rng: Generator) -> list[Case]:
    def case(label: str, batch: int, cache: float) -> Case:
        n, chip = rng.uniform(3e9, 9e9), _chip(rng)
        step = costs.decode_seconds(batch, n, cache, chip)
        reading, computing = 2 * n / chip.bandwidth, 2 * n * batch / chip.peak
        caches = batch * cache / chip.bandwidth
        wrong_steps = [
            (max(computing, reading + caches), "Attention is a kernel of its own. Add its time."),
            (reading + caches, "The batch is large enough for the arithmetic to be the limit."),
            (computing + caches, "The batch is small, so reading the weights is the limit."),
            (reading + computing + caches, "The weights are read while they are multiplied."),
            (reading * batch + caches, "One reading of the weights serves the whole batch."),
            (step - caches, "Each step also reads the caches."),
            (step - caches + caches / batch, "Each sequence has a cache of its own."),
            (step * batch, "That is for one sequence. A step gives a token to each."),
        ]
        mistakes = [(batch / seconds, why) for seconds, why in wrong_steps]
        inputs = {"batch": batch, "parameters": n, "cache_bytes": cache, **vars(chip)}
        return Case(label, inputs, {"": Expected(batch / step, mistakes)})

    cache = rng.uniform(1e8, 3e8)
    return [
        case("a batch of 16", 16, cache),
        case("a batch of 1,024, with empty caches", 1024, 0),
        case("a batch of 1,024", 1024, cache / 10),
    ]
