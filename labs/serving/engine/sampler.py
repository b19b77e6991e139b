"""From logits to tokens, on the device.

Sampling is the Gumbel-max trick: add noise to every score, and take the largest. A request's noise
comes from its seed and from how many tokens it has produced, so no batch or pre-emption changes it.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from labs.serving.engine.request import Request, SamplingParams

Uniform = Callable[[list[int], int, torch.device], Tensor]
COLDEST = 1e-30  # a lower temperature could round to 0 in fp32


def sample(logits: Tensor, requests: Sequence[Request], uniform: Uniform) -> Tensor:
    greedy = logits.argmax(dim=-1)
    params = [request.params for request in requests]
    if not any(each.temperature for each in params):
        return greedy
    temperature = _column([each.temperature for each in params], logits)
    scores = logits.float()
    scores = (scores - scores.amax(dim=-1, keepdim=True)) / temperature.clamp(min=COLDEST)
    if any(each.top_k or each.top_p < 1 for each in params):
        scores = scores.masked_fill(scores < _lowest_kept(scores, params), -math.inf)
    seeds = [_seed_of_next_token(request) for request in requests]
    noise = -(-uniform(seeds, logits.shape[1], logits.device).clamp(min=2**-32).log()).log()
    return torch.where(temperature[:, 0] > 0, (scores + noise).argmax(dim=-1), greedy)


def _seed_of_next_token(request: Request) -> int:
    produced = len(request.tokens) - request.prompt_length
    return hash((request.params.seed, produced)) % 2**63  # of whole numbers, so always the same


def _lowest_kept(scores: Tensor, params: list[SamplingParams]) -> Tensor:
    """Top-k and then top-p, as transformers orders them."""
    vocabulary = scores.shape[1]
    top_k = _column([min(each.top_k or vocabulary, vocabulary) for each in params], scores)
    top_p = _column([each.top_p if each.top_p < 1 else math.inf for each in params], scores)
    ranked = scores.sort(dim=-1, descending=True).values
    in_top_k = torch.arange(vocabulary, device=scores.device) < top_k
    probabilities = ranked.masked_fill(~in_top_k, -math.inf).softmax(dim=-1)
    in_top_p = probabilities.cumsum(dim=-1) - probabilities < top_p
    kept = (in_top_k & in_top_p).sum(dim=-1, keepdim=True).clamp(min=1)
    return ranked.gather(-1, kept - 1)


def _column(values: Sequence[float], like: Tensor) -> Tensor:
    on_host = torch.tensor(values, dtype=torch.float32, device="cpu")
    return on_host[:, None].to(like.device, non_blocking=True)
