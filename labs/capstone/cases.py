"""Each exercise's inputs. The first two also have their right answers, and the usual mistakes."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.capstone.small_llama import CONFIG, HEAD_SIZE
from labs.kit.exercise import Case
from labs.kit.formulas import Expected
from labs.memory import count_parameters

IGNORED = -100
MODELS = ((True, "bfloat16", 2), (False, "bfloat16", 2), (True, "float32", 4))


def _config(rng: Generator, tied: bool) -> dict[str, Any]:
    sizes = {
        "vocab_size": int(rng.integers(200, 900)),
        "num_hidden_layers": int(rng.integers(4, 7)),
    }
    return CONFIG | sizes | {"tie_word_embeddings": tied}


def _label(tied: bool, dtype: str) -> str:
    return f"{'tied' if tied else 'separate'} tables, in {dtype}"


def weigh(rng: Generator) -> list[Case]:
    def case(tied: bool, dtype: str, size: int, tokens: int) -> Case:
        config = _config(rng, tied)
        weights, table = size * count_parameters(config), size * config["vocab_size"] * 72
        cache = tokens * 2 * config["num_hidden_layers"] * 3 * HEAD_SIZE * size
        right = weights + cache
        mistakes = [
            (right + table, "A tied table has two names in `state_dict`, and is one tensor."),
            (right - table, "That is one table too few. Not every model ties them."),
            (weights / size + cache, "That counts the weights' numbers, and not their bytes."),
            (weights, "The cache is missing."),
            (weights + cache / 2, "A token has a key and a value."),
            (weights + 3 * cache, "Only the 3 key/value heads are cached, and not all 9."),
            (weights + cache / config["num_hidden_layers"], "Every layer has a cache of its own."),
            (weights + cache / HEAD_SIZE, "A head's key is `config.head_dim` numbers."),
            (weights + cache * size, "`cached` counts numbers. The last line makes them bytes."),
            (weights + cache * tokens, "`cached` is for one token. The last line has the rest."),
            (weights * 2 / size + cache, "A weight is not always 2 bytes."),
        ]
        label = f"{_label(tied, dtype)}, {'with a' if tokens else 'with no'} cache"
        inputs = {"config": config, "dtype": dtype, "tokens": tokens}
        return Case(label, inputs, Expected(right, mistakes))

    return [case(*MODELS[0], 0), *(case(*each, int(rng.integers(50, 500))) for each in MODELS)]


def floor(rng: Generator) -> list[Case]:
    def case(tied: bool, dtype: str, size: int) -> Case:
        config, cache = _config(rng, tied), int(rng.integers(10**4, 10**5))
        bandwidth, table = float(rng.integers(10**8, 10**9)), size * config["vocab_size"] * 72
        read = size * count_parameters(config | {"tie_word_embeddings": True}) + cache
        mistakes = [
            (read - table, "The output layer is missing. It scores every word, for every token."),
            (read + table, "The embedding is looked up, not read in full: a token needs one row."),
            (read - cache, "Attention reads the whole cache, for every token."),
            (read + cache, "`cache_bytes` already has both the keys and the values."),
            (read - table - cache, "Two things are missing: one table, and what attention reads."),
            (read - table + table / size, "That counts the table's numbers, and not its bytes."),
        ]
        inputs = {"config": config, "dtype": dtype, "cache_bytes": cache, "bandwidth": bandwidth}
        expected = Expected(read / bandwidth, [(size / bandwidth, why) for size, why in mistakes])
        return Case(_label(tied, dtype), inputs, expected)

    return [case(*each) for each in MODELS]


def _tokens(rng: Generator, *shape: int) -> np.ndarray:
    return rng.integers(CONFIG["vocab_size"], size=shape)


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


def plug_in(rng: Generator) -> list[Case]:
    def case(
        label: str,
        padding: int = 0,
        scale: float = HEAD_SIZE**-0.5,
        steps: int = 0,
        cache: str | None = None,
    ) -> Case:
        real = np.arange(7)[None] >= padding
        inputs = {"seed": _seed(rng), "tokens": _tokens(rng, 1, 7), "real": real.astype(int)}
        return Case(label, inputs | {"scale": scale, "steps": steps, "cache": cache})

    return [
        case("7 tokens"),
        case("3 tokens of padding and then 4, with a scale of 0.6", padding=3, scale=0.6),
        case("7 tokens, and then 1 more from the cache", steps=2),
        case("7 tokens in a static cache of 9, and then 2 more", steps=3, cache="static"),
        case("the same, with 2 of the 7 as padding", padding=2, steps=3, cache="static"),
    ]


def _lengths(lengths: tuple[int, ...]) -> str:
    return f"documents of {', '.join(map(str, lengths))}"


def positions(lengths: tuple[int, ...]) -> np.ndarray:
    return np.concatenate([np.arange(length) for length in lengths])


def pack(rng: Generator) -> list[Case]:
    def case(*lengths: int) -> Case:
        # A word that is used once in a row cannot be mistaken for its neighbour.
        words = np.split(rng.permutation(CONFIG["vocab_size"])[: sum(lengths)], np.cumsum(lengths))
        return Case(_lengths(lengths), {"documents": words[:-1]})

    return [case(3, 2), case(4, 1, 1, 6), case(5)]


def documents(rng: Generator) -> list[Case]:
    def case(*rows: tuple[int, ...]) -> Case:
        places = np.stack([positions(lengths) for lengths in rows])
        tokens = _tokens(rng, *places.shape)
        batch = {"input_ids": tokens, "position_ids": places}
        batch["labels"] = np.where(places == 0, IGNORED, tokens)
        return Case(", and a row of ".join(map(_lengths, rows)), {"seed": _seed(rng)} | batch)

    return [case((4, 3)), case((2, 1, 1, 7), (8, 3))]


def split(rng: Generator) -> list[Case]:
    def case(ranks: int, heads: int = 9, kv_heads: int = 3) -> Case:
        inputs = {"seed": _seed(rng), "tokens": _tokens(rng, 1, 5), "steps": 3, "count": ranks}
        label = f"{ranks} ranks, {heads} query heads sharing {kv_heads}"
        return Case(label, inputs | {"heads": heads, "kv_heads": kv_heads})

    # In the second, the ranks divide the query heads, and the key/value heads divide the ranks.
    return [case(2), case(2, heads=6, kv_heads=1), case(3)]


def plan(rng: Generator) -> list[Case]:
    def case(label: str, **job: Any) -> Case:
        return Case(label, job | {"peak": float(rng.uniform(650e12, 750e12))})

    return [
        case("512 GPUs", gpus=512, batch=512),
        case("64 GPUs", gpus=64, batch=128),
        case("512 GPUs with no NVLink", gpus=512, batch=512, inside_gbs=32, between_gbs=25),
        case("240 GPUs", gpus=240, batch=240),
        case("512 GPUs of half the memory", gpus=512, batch=512, memory=36 * 2**30),
    ]
