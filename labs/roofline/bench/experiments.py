"""What the benchmark measures. A GPU works in 16 bits, and a CPU in 32, on smaller tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.optim.sgd import sgd

from labs.kit.measure import methods
from labs.kit.measure.backend import Function, MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.records import Series
from labs.roofline import costs
from labs.roofline.bench import decoder
from labs.roofline.costs import Cost
from labs.roofline.solutions import fusion, launches
from labs.roofline.starters import fusion as unfused
from labs.roofline.starters import launches as looped

Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Setting:
    like: torch.Tensor  # has the device and the dtype
    elements: int  # of a large vector
    side: int  # of a large matrix
    repeats: int

    def inputs(self, shapes: Shapes) -> methods.MakeInputs:
        return lambda: tuple(self.like.new_empty(shape).normal_() for shape in shapes)

    def time(self, experiment: str, name: str, fn: Function, shapes: Shapes, cost: Cost) -> Series:
        samples = methods.device_clock(fn, self.inputs(shapes), self.repeats)
        return samples.series(experiment, name, shapes=shapes, **cost._asdict())


def run(quick: bool) -> Run:
    if torch.cuda.is_available():
        like = torch.zeros(1, device="cuda", dtype=torch.float16)
        setting = Setting(like, 2**28, 8192, 5 if quick else 20)
    elif quick:
        setting = Setting(torch.zeros(1), 2**22, 512, 2)
    else:
        setting = Setting(torch.zeros(1), 2**25, 2048, 5)
    result = Run(backend_for((setting.like,)), extras={"dtype": str(setting.like.dtype)})
    for experiment in progress([_ceilings, _kernels, _fusion, _launches, _decoding], "roofline"):
        result.series += experiment(setting)
    return result


def _ceilings(setting: Setting) -> Iterator[Series]:
    """The copy goes into a tensor that exists: on a CPU, a new one costs more than the copy."""
    size = setting.like.element_size()
    for n in (setting.elements >> shift for shift in range(18, -1, -2)):
        cost = Cost(0, 2 * n * size)
        yield setting.time("copy", "copy_", torch.Tensor.copy_, [(n,)] * 2, cost)
        samples = methods.fresh_inputs(
            torch.Tensor.copy_, setting.inputs([(n,)] * 2), 2 * setting.repeats
        )
        yield samples.series("copy", "copy_", shapes=[(n,)] * 2, **cost._asdict())
    for n in (setting.side >> shift for shift in range(6, -1, -1)):
        yield setting.time(
            "matmul", f"{n}³", torch.matmul, [(n, n)] * 2, costs.matmul(n, n, n, size)
        )


def _kernels(setting: Setting) -> Iterator[Series]:
    n = setting.elements
    side = setting.side
    size = setting.like.element_size()
    yield setting.time(
        "roof", "x + y", lambda x, y, z: torch.add(x, y, out=z), [(n,)] * 3, costs.add(n, size)
    )
    shapes: Shapes = [(n // 4096, 4096)]
    yield setting.time("roof", "sum", lambda x: x.sum(1), shapes, costs.total(n, size))
    for rows in (1, 16, 128, side):
        shapes = [(rows, side), (side, side)]
        cost = costs.matmul(rows, side, side, size)
        yield setting.time("roof", f"matmul, m = {rows}", torch.matmul, shapes, cost)
    small = costs.matmul(256, 256, 256, size)
    yield setting.time("roof", "matmul, 256³", torch.matmul, [(256, 256)] * 2, small)

    # Llama 3 8B's heads. Four query heads share each key head, and go in as its queries.
    keys = side // 2
    for name, batch, queries in (("prefill", 1, keys), ("decode", side // 128, 1)):
        shapes = [(batch, 8, 4 * queries, 128), *[(batch, 8, keys, 128)] * 2]
        cost = Cost(*(batch * each for each in costs.attention(queries, keys, 32, 8, 128, size)))
        yield setting.time("roof", name, scaled_dot_product_attention, shapes, cost)


def _require_equal(contenders: dict[str, Function], inputs: tuple[torch.Tensor, ...]) -> None:
    first, *others = (fn(*(x.clone() for x in inputs)).float() for fn in contenders.values())
    if not all((each - first).norm() < 0.01 * first.norm() for each in others):
        raise MisleadingBenchmark(f"These do not agree: {', '.join(contenders)}.")


def _fusion(setting: Setting) -> Iterator[Series]:
    def stepping(step: Function) -> Function:
        return lambda w, v, grad: step(w, v, grad, 0.01, 0.9) or w

    def one_kernel(w: Any, v: torch.Tensor, grad: torch.Tensor, lr: float, momentum: float) -> None:
        options: Any = {"weight_decay": 0, "dampening": 0, "nesterov": False, "maximize": False}
        sgd([w], [grad], [v], fused=True, lr=lr, momentum=momentum, **options)

    steps = {14: unfused.step, 6: fusion.step, 5: one_kernel}
    contenders = {f"{passes} passes": stepping(step) for passes, step in steps.items()}
    n = setting.elements // 4
    make_inputs = Setting(setting.like.float(), n, 0, 0).inputs([(n,)] * 3)
    _require_equal(contenders, make_inputs())
    times = methods.alternating(contenders, make_inputs, setting.repeats, 3, "device")
    for passes, (name, samples) in zip(steps, times.items(), strict=True):
        yield samples.series("fusion", name, flops=4 * n, moved=passes * 4 * n)


def _launches(setting: Setting) -> Iterator[Series]:
    contenders: dict[str, Function] = {"loop": looped.all_layers, "batched": launches.all_layers}
    shapes = [(32, 16, 256), (32, 256, 256), (32, 256)]
    _require_equal(contenders, setting.inputs(shapes)())
    times = methods.alternating(contenders, setting.inputs(shapes), setting.repeats)
    for name, samples in times.items():
        yield samples.series("launches", name, shapes=shapes)


def _decoding(setting: Setting) -> Iterator[Series]:
    sizes = decoder.TOY
    largest = 64
    context = 256
    if setting.like.is_cuda:
        torch.cuda.empty_cache()
        is_large = torch.cuda.mem_get_info()[0] > 60e9
        sizes = decoder.LLAMA_8B if is_large else decoder.LLAMA_1B
        largest = 256 if is_large else 64
        context = 1024
    model = decoder.Decoder(sizes, largest, context, setting.like)
    about = {"parameters": model.parameters, "cache_bytes": model.cache_bytes, "context": context}
    for batch in (2**power for power in range(largest.bit_length())):
        make_inputs = setting.inputs([(batch, model.width)])
        samples = methods.device_clock(model, make_inputs, min(setting.repeats, 5))
        size = setting.like.element_size()
        yield samples.series("decode", sizes.name, batch=batch, size=size, **about)
