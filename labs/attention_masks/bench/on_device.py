"""An exercise's kernel on a real GPU, for the line beside the grade."""

from functools import partial
from types import ModuleType

import torch
from torch import Tensor

from labs.attention_masks.tiles import WINDOW, sort_tiles
from labs.flash_attention.bench.contenders import TRIAL_LENGTH, one_head, small_tile, try_on_gpu


def summary(answer: ModuleType, exercise: str) -> str:
    if exercise == "broadcast":
        return _broadcast(answer)
    if exercise in ("empty_rows", "skip_tiles", "loop_bounds", "bits"):
        return _attention(answer, exercise)
    return "Not run on a device."


def _attention(answer: ModuleType, exercise: str) -> str:
    tile = small_tile()
    place = torch.arange(TRIAL_LENGTH, device="cuda", dtype=torch.int32)
    first = (place - WINDOW + 1).clamp(min=0)
    stop = place + 1
    mask = (first[:, None] <= place) & (place < stop[:, None])
    if exercise == "skip_tiles":
        states = sort_tiles(mask.cpu().numpy(), tile["BLOCK_Q"], tile["BLOCK_K"])
        given = [mask, torch.tensor(states, device="cuda")]
    elif exercise == "bits":
        given = [answer.pack(mask.cpu()).cuda()]
        tile["BLOCK_K"] = 32
    elif exercise == "loop_bounds":
        given = [first, stop]
    else:
        given = [mask]

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out = torch.empty_like(q)
        answer.attention(q, k, v, *given, out, tile)
        return out

    result = try_on_gpu(attend, partial(one_head, mask=mask))
    return f"{result} The mask is a causal window of {WINDOW}."


def _broadcast(answer: ModuleType) -> str:
    scores = torch.randn(2, 3, 50, 70, device="cuda")
    mask = torch.rand(2, 1, 1, 70, device="cuda") < 0.5
    out = torch.empty_like(scores)
    answer.hide(scores, mask, out)
    where = torch.cuda.get_device_name()
    if torch.equal(out, scores.masked_fill(~mask, -torch.inf)):
        return f"Compiled and right on {where}."
    return f"Compiled on {where}, it gives wrong values."
