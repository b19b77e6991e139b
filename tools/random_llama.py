"""Save a small Llama with random weights, for running the capstone where nothing can be fetched.

It has SmolLM2's heads, and a tokenizer with a token for each byte. It writes nonsense.
"""

from pathlib import Path
from typing import Any

import tokenizers
import torch
import typer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from labs.capstone.small_llama import CONFIG


def save(folder: Path) -> None:
    """Write the model into FOLDER. To use it, set LABS_MODEL to that folder."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = tokenizers.models.BPE({letter: i for i, letter in enumerate(letters)}, [])
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    config: dict[str, Any] = CONFIG | {"vocab_size": len(letters), "initializer_range": 0.2}
    LlamaForCausalLM(LlamaConfig(**config)).save_pretrained(folder)


if __name__ == "__main__":
    typer.run(save)
