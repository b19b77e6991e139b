"""A transformer's sizes, read from a Hugging Face config.json as transformers would read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labs.kit.errors import UsageError

Config = Mapping[str, Any]
FAMILIES = ("gpt2", "llama", "mistral", "mixtral", "qwen2", "qwen3")
# A config that leaves this key out gets its family's default, and not one for each query head.
_DEFAULT_KV_HEADS = {"mistral": 8, "mixtral": 8, "qwen2": 32, "qwen3": 32}


@dataclass(frozen=True)
class Architecture:
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    mlp_width: int
    vocabulary: int
    tied: bool = False  # the output layer shares the embedding's matrix
    positions: int = 0  # learned position embeddings
    gated: bool = True  # the MLP has three matrices, and not two
    experts: int = 0  # 0 for a plain MLP, which has no router
    active_experts: int = 0
    qkv_bias: bool = False
    output_bias: bool = False
    mlp_bias: bool = False
    norm_bias: bool = False
    head_norms: bool = False  # queries and keys are normalised
    window: int = 0  # the tokens that a sliding layer sees
    sliding_layers: frozenset[int] = frozenset()


def read(config: Config) -> Architecture:
    """Raises ValueError, with the cause, for a model that cannot be counted exactly."""
    if not isinstance(config, Mapping):
        raise UsageError(f"Pass config.json's contents as a dict, not a {type(config).__name__}.")
    family = config.get("model_type")
    if family not in FAMILIES:
        found = "has no `model_type`" if family is None else f"has the `model_type` {family!r}"
        raise UsageError(f"The config {found}. These can be counted: {', '.join(FAMILIES)}.")
    if config.get("auto_map"):
        raise UsageError("The config has an `auto_map`: its layers are defined by its own code.")
    for key in ("add_cross_attention", "pruned_heads", "per_layer_config"):
        if config.get(key):
            raise UsageError(f"The config sets `{key}`, so its layers are not the family's own.")
    for name in config.get("architectures") or []:
        if not str(name).endswith(("ForCausalLM", "LMHeadModel")):
            raise UsageError(f"`architectures` names {name}, which is not a language model's head.")
    return _gpt2(config) if family == "gpt2" else _llama_like(config, family)


def _gpt2(config: Config) -> Architecture:
    width = size(config, "hidden_size", "n_embd")
    heads = size(config, "num_attention_heads", "n_head")
    if width % heads:
        raise UsageError(f"`n_embd` is {width}, which {heads} heads do not divide.")
    return Architecture(
        layers=size(config, "num_hidden_layers", "n_layer"),
        width=width,
        heads=heads,
        kv_heads=heads,
        head_size=width // heads,
        mlp_width=size(config, "n_inner", default=4 * width),
        vocabulary=size(config, "vocab_size"),
        tied=_flag(config, "tie_word_embeddings", default=True),
        positions=size(config, "max_position_embeddings", "n_positions"),
        gated=False,
        qkv_bias=True,
        output_bias=True,
        mlp_bias=True,
        norm_bias=True,
    )


def _llama_like(config: Config, family: str) -> Architecture:
    width = size(config, "hidden_size")
    heads = size(config, "num_attention_heads")
    kv_heads = heads if "num_key_value_heads" in config else _DEFAULT_KV_HEADS.get(family, heads)
    biased = family in ("llama", "qwen3") and _flag(config, "attention_bias")
    is_mixture = family == "mixtral"
    layers = size(config, "num_hidden_layers")
    window = _window(config, family)
    return Architecture(
        layers=layers,
        width=width,
        heads=heads,
        kv_heads=size(config, "num_key_value_heads", default=kv_heads),
        head_size=size(config, "head_dim", default=128 if family == "qwen3" else width // heads),
        mlp_width=size(config, "intermediate_size"),
        vocabulary=size(config, "vocab_size"),
        tied=_flag(config, "tie_word_embeddings"),
        experts=size(config, "num_experts", "num_local_experts") if is_mixture else 0,
        active_experts=size(config, "num_experts_per_tok", default=2) if is_mixture else 0,
        qkv_bias=biased or family == "qwen2",
        output_bias=biased,
        mlp_bias=family == "llama" and _flag(config, "mlp_bias"),
        head_norms=family == "qwen3",
        window=window,
        sliding_layers=_sliding_layers(config, family, layers, window),
    )


def _window(config: Config, family: str) -> int:
    """0 for none. Mistral and Qwen have one by default, but Qwen's must be switched on."""
    is_qwen = family in ("qwen2", "qwen3")
    if is_qwen and not config.get("use_sliding_window"):
        return 0
    if "sliding_window" not in config:
        return 4096 if is_qwen or family == "mistral" else 0
    return 0 if config["sliding_window"] is None else size(config, "sliding_window")


def _sliding_layers(config: Config, family: str, layers: int, window: int) -> frozenset[int]:
    kinds = config.get("layer_types")
    if kinds is None:
        first = config.get("max_window_layers", 28) if family in ("qwen2", "qwen3") else 0
        if window and type(first) is not int:
            raise UsageError(f"`max_window_layers` must be a whole number, not {first!r}.")
        return frozenset(range(max(first, 0), layers) if window else ())
    if not isinstance(kinds, list) or len(kinds) != layers:
        raise UsageError(
            f"`layer_types` must be a list, with an entry for each of {layers} layers."
        )
    for kind in kinds:
        if kind not in ("full_attention", "sliding_attention"):
            raise UsageError(f"`layer_types` has {kind!r}. Full and sliding attention are known.")
        if kind == "sliding_attention" and not window:
            raise UsageError("`layer_types` has sliding attention, and the model has no window.")
    return frozenset(layer for layer, kind in enumerate(kinds) if kind == "sliding_attention")


def size(config: Config, *keys: str, default: int | None = None) -> int:
    """The first of `keys` that is set. The last is its usual name."""
    key = next((key for key in keys if config.get(key) is not None), keys[-1])
    value = default if config.get(key) is None else config[key]
    if value is None:
        raise UsageError(f"The config has no `{key}`.")
    if type(value) is not int or value < 1:
        raise UsageError(f"`{key}` must be a whole number from 1 up, not {value!r}.")
    return value


def _flag(config: Config, key: str, default: bool = False) -> bool:
    value = config.get(key, default)
    if not isinstance(value, bool):
        raise UsageError(f"`{key}` must be true or false, not {value!r}.")
    return value
