"""Take the weights from a transformers model, which is left as it was."""

import importlib
from functools import partial
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labs.kit.errors import UsageError
from labs.kit.lab import is_installed
from labs.serving.engine.model import Layer, Linear, Model

FAMILIES = ("llama", "qwen2", "qwen3")
STATIC_ROPE = ("default", "linear", "llama3", "yarn", "proportional")


def require_supported(model: Any) -> None:
    config: Any = getattr(model, "config", None)
    if getattr(config, "model_type", None) not in FAMILIES or not hasattr(model, "lm_head"):
        raise UsageError(
            "The engine takes a transformers LlamaForCausalLM, Qwen2ForCausalLM or "
            f"Qwen3ForCausalLM, not a {type(model).__name__}."
        )
    if hasattr(model, "get_base_model"):
        raise UsageError("The engine runs no PEFT adapters. Give it `model.merge_and_unload()`.")
    if not getattr(config, "is_causal", True):
        raise UsageError("The engine's attention is causal, and this model has `is_causal=False`.")
    if config.hidden_act not in ("silu", "swish"):
        raise UsageError(f"The engine's MLP is SwiGLU, and this model's uses {config.hidden_act}.")
    if (rope_type := config.rope_parameters["rope_type"]) not in STATIC_ROPE:
        raise UsageError(
            f"The engine cannot run {rope_type!r} RoPE: its angles must not change with the "
            f"length of the text, since keys are cached. It runs {', '.join(STATIC_ROPE)}."
        )
    if any(weight.is_meta for weight in model.parameters()):
        raise UsageError("Some of this model's weights are not loaded: they are on `meta`.")


def can_run_kernels(device: torch.device) -> bool:
    if device.type != "cuda" or torch.version.hip:  # PyTorch calls an AMD GPU "cuda" too
        return False
    return is_installed("triton") and torch.cuda.get_device_capability(device) >= (7, 5)


def longest_text(config: Any) -> tuple[int, str]:
    """The most tokens that the engine can run as transformers would, and what sets that limit."""
    limits = [(config.max_position_embeddings, "the model's max_position_embeddings")]
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        limits.append((config.sliding_window, "its sliding window, which the engine cannot slide,"))
    return min(limits)


def _module(name: str) -> ModuleType:
    """Only what this engine will run is imported. A CPU may have no Triton."""
    return importlib.import_module(f"{__package__}.{name}")


def _require_plain(layer: nn.Module, kind: type[nn.Module]) -> None:
    """We take only its weights, so whatever else a subclass or a wrapper does would be lost."""
    if type(layer) is not kind:
        raise UsageError(
            f"The engine needs plain nn.{kind.__name__} layers, and found a "
            f"{type(layer).__module__}.{type(layer).__name__}. Merge any adapters, and load the "
            "model unquantised."
        )


def load(model: Any, has_kernels: bool, device: torch.device, quantize: str | None) -> Model:
    """Weights that are neither joined, moved nor quantised share the model's memory."""
    body = model.model
    _require_plain(body.embed_tokens, nn.Embedding)
    dtype = body.embed_tokens.weight.dtype

    def take(*parts: Tensor) -> Tensor:
        moved = [part.detach().to(device, dtype) for part in parts]
        return torch.cat(moved) if len(moved) > 1 else moved[0]

    def join(*parts: nn.Linear, quantize: str | None = quantize) -> Linear:
        for part in parts:
            _require_plain(part, nn.Linear)
        weight = take(*(part.weight for part in parts))
        bias = None if parts[0].bias is None else take(*(part.bias for part in parts))
        if quantize:
            return _module("quantized").linear(weight, bias, quantize, has_kernels)
        return partial(F.linear, weight=weight, bias=bias)

    def load_layer(layer: Any) -> Layer:
        attention = layer.self_attn
        has_norms = hasattr(attention, "q_norm")
        return Layer(
            attention_norm=take(layer.input_layernorm.weight),
            qkv=join(attention.q_proj, attention.k_proj, attention.v_proj),
            q_norm=take(attention.q_norm.weight) if has_norms else None,
            k_norm=take(attention.k_norm.weight) if has_norms else None,
            out=join(attention.o_proj),
            mlp_norm=take(layer.post_attention_layernorm.weight),
            gate_up=join(layer.mlp.gate_proj, layer.mlp.up_proj),
            down=join(layer.mlp.down_proj),
        )

    embedding = take(body.embed_tokens.weight)
    if model.lm_head.weight is body.embed_tokens.weight and type(model.lm_head) is nn.Linear:
        lm_head: Linear = partial(F.linear, weight=embedding)
    else:
        lm_head = join(model.lm_head, quantize=None)

    # The model's own module works the angles out, so every kind of scaling is as it has it.
    positions = torch.arange(longest_text(model.config)[0], device=device)
    cos, sin = body.rotary_emb(embedding[:1], positions[None])
    return Model(
        ops=_module("kernel_ops" if has_kernels else "plain_ops"),
        embedding=embedding,
        layers=[load_layer(layer) for layer in body.layers],
        final_norm=take(body.norm.weight),
        lm_head=lm_head,
        rotations=torch.stack([cos[0], sin[0]], dim=1),
        heads=model.config.num_attention_heads,
        kv_heads=model.config.num_key_value_heads,
        dim=body.layers[0].self_attn.head_dim,
        eps=model.config.rms_norm_eps,
    )
