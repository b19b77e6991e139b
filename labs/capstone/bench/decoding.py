"""One token through stock transformers, beside its floor."""

import torch
from torch import Tensor, nn

from labs.capstone.bench.timed_model import random_smol
from labs.kit.measure import methods
from labs.kit.measure.backend import backend_for
from labs.kit.measure.benchmarking import Run
from labs.roofline.traffic import Traffic


@torch.no_grad()
def run(quick: bool) -> Run:
    model = random_smol().eval()
    like = model.lm_head.weight
    matrices = [each.weight for each in model.modules() if isinstance(each, nn.Linear)]
    everything = torch.cat([each.flatten() for each in model.parameters()])
    width = like.shape[1]
    widest = max(each.shape[1] for each in matrices)

    def read(x: Tensor) -> Tensor:
        return everything.sum() + x  # with x, so that the timer can see a new result

    def one_matmul(x: Tensor) -> Tensor:
        return nn.functional.linear(x[..., :width], everything.view(-1, width))

    def matmuls(x: Tensor) -> list[Tensor]:
        vectors = {size: x[..., :size] for size in (width, widest)}
        return [nn.functional.linear(vectors[each.shape[1]], each) for each in matrices]

    def whole(x: Tensor) -> Tensor:
        return model(inputs_embeds=x[..., :width], use_cache=False).logits

    def make_inputs() -> tuple[Tensor]:
        return (like.new_empty(1, 1, widest).normal_(),)

    contenders = {
        "one read": read,
        "one large matmul": one_matmul,
        "its own matmuls": matmuls,
        "whole model": whole,
    }
    times = methods.alternating(contenders, make_inputs, *((2, 1) if quick else (20, 3)))
    with Traffic() as traffic:
        whole(*make_inputs())
    extras = {"dtype": str(like.dtype), "bytes": everything.nbytes, "matmuls": len(matrices)}
    extras |= {"kernels": len(traffic.kernels), "threads": torch.get_num_threads()}
    series = [samples.series("token", name) for name, samples in times.items()]
    return Run(backend_for((like,)), series, extras)
