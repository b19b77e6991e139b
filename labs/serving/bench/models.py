"""The model that is timed, and the check on what anybody generates with it."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from labs.kernels.quant.packed import quantize
from labs.kit.measure.backend import MisleadingBenchmark
from labs.serving.simulation import Arrival

LLAMA_1B: dict[str, Any] = {
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
TINY: dict[str, Any] = {
    "vocab_size": 32_000,
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
}
CHECKED = 6  # requests of each run
TOLERANCE = 0.4  # in standard deviations of the logits. A random token is about 4 below the best.


def is_large_gpu() -> bool:
    return torch.cuda.is_available() and torch.cuda.mem_get_info()[1] > 64 * 2**30


def random_llama() -> Any:
    """Llama 3.2 1B's sizes on a GPU, and a toy on a CPU. It has no EOS, so it never stops early."""
    transformers.logging.set_verbosity_error()
    has_gpu = torch.cuda.is_available()
    dtype = torch.float32
    if has_gpu:
        dtype = torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16
    config = transformers.LlamaConfig(
        **(LLAMA_1B if has_gpu else TINY),
        max_position_embeddings=4096,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=None,
        pad_token_id=None,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if has_gpu else "cpu"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def rounded_to_int4(model: Any) -> Any:
    """A copy with the weights that an int4 engine multiplies by, to check that engine's text."""
    rounded = copy.deepcopy(model)
    for layer in rounded.model.layers.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data = quantize(layer.weight, "int4").dequantize()
    return rounded


def describe(model: Any) -> dict[str, Any]:
    return {
        "model": "Llama 3.2 1B's sizes" if model.device.type == "cuda" else "a toy Llama",
        "dtype": str(model.dtype).removeprefix("torch."),
        "weight_bytes": sum(weight.nbytes for weight in model.parameters()),
    }


@torch.no_grad()
def check(name: str, model: Any, asked: Sequence[Arrival], texts: Sequence[list[int]]) -> float:
    """In 16 bits a near tie may go either way, and two right texts then part. So each token is held
    to the model's own logits for the text before it. Returns the worst shortfall."""
    if [len(text) for text in texts] != [each.output_length for each in asked]:
        raise MisleadingBenchmark(f"{name} did not give every request its tokens.")
    worst = 0.0
    for index in range(0, len(asked), -(-len(asked) // CHECKED)):
        text = texts[index]
        ids = torch.tensor([[*asked[index].prompt, *text[:-1]]], device=model.device)
        logits = model(ids, logits_to_keep=len(text), use_cache=False).logits[0].float()
        below_best = logits.amax(-1) - logits[range(len(text)), text]
        shortfall = (below_best / logits.std(-1)).max().item()
        if not shortfall < TOLERANCE:
            raise MisleadingBenchmark(f"{name} chose a token that is far from the likeliest.")
        worst = max(worst, shortfall)
    return worst
