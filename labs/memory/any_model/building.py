"""Have transformers build a config's model on the meta device, with no download and no new code."""

import json
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from huggingface_hub import constants
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from labs.kit.errors import UsageError
from labs.memory.any_model import text_part
from labs.memory.architecture import Config, size

HEADS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
SIZES = (
    *("num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads"),
    *("head_dim", "intermediate_size", "vocab_size", "sliding_window"),
)
MOST_LAYERS = 2000  # each is built in turn, so a mistyped million would seem to hang
# None of these changes a shape, and most can name code to fetch.
LEFT_OUT = {"auto_map", "quantization_config", "compression_config", "dtype", "torch_dtype"}
LEFT_OUT |= {"attn_implementation", "_attn_implementation", "_attn_implementation_internal"}
LEFT_OUT |= {"experts_implementation", "_experts_implementation"}
DRAFT_LAYERS = ("num_nextn_predict_layers", "num_mtp_layers", "mtp_num_hidden_layers")


def build(config: Config) -> tuple[Any, list[str]]:
    """The model, and what was assumed in building it."""
    text = text_part(config)
    _require_sizes(text)
    family = config["model_type"]
    with offline_and_quiet():
        try:
            _require_a_known_family(config)
            settings = _read(config)
            loader = _loader(settings, config)
            model = _on_meta(loader, settings)
        except UsageError:
            raise
        except Exception as error:  # each model has its own ways to refuse a size
            raise UsageError(f"transformers cannot build this {family}: {why(error)}") from None
    return model, _notes(model, settings, config)


def why(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


@contextmanager
def offline_and_quiet() -> Iterator[None]:
    """Some models look for a kernel on the Hub, or in its cache, as they are imported or built.

    Their warnings are about speed, which is nothing to us.
    """
    silenced = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with (
            tempfile.TemporaryDirectory() as empty,
            patch.multiple(constants, HF_HUB_OFFLINE=True, HF_HUB_CACHE=empty),
            patch.dict(os.environ, USE_HUB_KERNELS="0"),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logging.disable(silenced)


def _require_a_known_family(config: Config) -> None:
    family = config["model_type"]
    if not isinstance(family, str) or family not in transformers.CONFIG_MAPPING:
        raise UsageError(
            f"transformers {transformers.__version__} has no `model_type` {family!r}. A newer "
            f"release may, and a model's own code is never run.{_nearest_family(config)}"
        )


def _nearest_family(config: Config) -> str:
    for name in map(str, config.get("architectures") or []):
        if name.endswith(HEADS) and name in dir(transformers):
            family = getattr(transformers, name).config_class.model_type
            return f" If it is a {name}, as `architectures` says, set `model_type` to {family!r}."
    return ""


def _require_sizes(text: Config) -> None:
    for key in ("num_hidden_layers", "hidden_size", "vocab_size"):
        if text.get(key) is not None:
            size(text, key)
    if size(text, "num_hidden_layers", default=1) > MOST_LAYERS:
        raise UsageError(
            f"`num_hidden_layers` is over {MOST_LAYERS:,}, which is too many to build."
        )


def _read(config: Config) -> Any:
    """Through a file, since that is where transformers brings old configs up to date."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(_shapes_only(config)), encoding="utf-8")
        return AutoConfig.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def _shapes_only(config: Config) -> dict[str, Any]:
    return {
        key: _shapes_only(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if key not in LEFT_OUT
    }


def _loader(settings: Any, config: Config) -> Any:
    """The class that loads this checkpoint to write text. Anything else is refused."""
    mappings: dict[Any, Any] = {
        AutoModelForCausalLM: transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        AutoModelForImageTextToText: transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    }
    classes = {
        loader: mapping[type(settings)].__name__
        for loader, mapping in mappings.items()
        if type(settings) in mapping
    }
    family = config["model_type"]
    if not classes:
        raise UsageError(f"transformers has no causal language model of the type {family!r}.")
    if settings.is_encoder_decoder or config.get("add_cross_attention"):
        raise UsageError(f"This {family!r} model attends to an encoder, and is not decoder-only.")
    is_masked = type(settings) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if is_masked and not (config.get("is_decoder") or config.get("causal")):
        raise UsageError(f"A {family!r} model is an encoder, unless its config sets `is_decoder`.")
    _require_its_own_class(config, list(classes.values()))
    return next(iter(classes))


def _require_its_own_class(config: Config, classes: list[str]) -> None:
    named = [str(name) for name in config.get("architectures") or []]
    for name in named:
        if name not in classes and not name.endswith(HEADS):
            raise UsageError(f"`architectures` names {name}, which is not a language model's head.")
    # A model often ships its own code until transformers takes it in, under the same name.
    if code := config.get("auto_map"):
        own = code.get("AutoModelForCausalLM")
        names = [str(own).rpartition(".")[2]] if own else named
        if not names or not set(names) <= set(classes):
            raise UsageError(
                "The config has an `auto_map`: its layers are defined by its own code, which is "
                f"never run. If they are those of transformers' {classes[0]}, take the key out."
            )
    known = {name.lower() for name in dir(transformers)}
    for name in named:
        if name.lower() not in known:
            raise UsageError(f"`architectures` names {name}, and transformers has {classes[0]}.")


def _on_meta(loader: Any, settings: Any) -> Any:
    # Neither of these two implementations looks at a tensor's values to decide what to do.
    options = {"attn_implementation": "eager", "experts_implementation": "batched_mm"}
    with torch.device("meta"):
        try:
            model = loader.from_config(settings, dtype=torch.bfloat16, **options)
        except ImportError:  # such as timm, for a vision tower
            text = settings.get_text_config()
            if type(text) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
                raise
            model = AutoModelForCausalLM.from_config(text, dtype=torch.bfloat16, **options)
    return model.eval()


def _notes(model: Any, settings: Any, config: Config) -> list[str]:
    name = type(model).__name__
    notes = [f"The model is {name}, as transformers {transformers.__version__} builds it."]
    if config.get("auto_map"):
        notes.append("The code that `auto_map` names was not run, and is taken to be the same.")
    is_text_alone = model.config.get_text_config() is model.config
    if is_text_alone and settings.get_text_config() is not settings:
        notes.append("That is the language model alone. Any vision or audio tower is left out.")
    text = text_part(config)
    if any(text.get(key) for key in DRAFT_LAYERS):
        notes.append("The checkpoint's layers for multi-token prediction are left out.")
    defaults = _defaults_taken(settings.get_text_config(), text)
    if not is_text_alone:
        defaults += [f"all of `{key}`" for key in settings.sub_configs if key not in config]
    if defaults:
        notes.append(f"The config leaves these to transformers' defaults: {', '.join(defaults)}.")
    return notes


def _defaults_taken(settings: Any, text: Config) -> list[str]:
    taken = []
    values = settings.to_dict()
    for key in SIZES:
        own_name = settings.attribute_map.get(key, key)
        if key not in text and own_name not in text and values.get(own_name):
            taken.append(f"{own_name} = {values[own_name]}")
    return taken
