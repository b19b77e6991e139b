"""A `quantization_config` names modules as its checkpoint does, and transformers may rename them.

A name that silently matched nothing would leave a matrix the wrong size, so that is refused.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from labs.memory.any_model import text_part
from labs.memory.any_model.inventory import Inventory
from labs.memory.architecture import Config
from labs.memory.calculator.quantization import refusal

# Ways to say "the language model". In a pattern, a dot may have backslashes before it.
DECODER = re.compile(r"language_model\\*\.model|model\\*\.(language|text)_model|\bbackbone\b")
OUTPUT_LAYER = re.compile(r"language_model\\*\.lm_head")
IN_A_LAYER = re.compile(r"[\w.]*\.(?:layers|h|blocks)\.(\d+)\.[\w.]+")
EXPERT = re.compile(r"experts\.\d+")
NEVER_QUANTISED = re.compile(
    r"vision|visual|audio|mtp|norm|bias|conv|embed|router|\.gate$|\.gate\.|_gate$"
)


def with_the_same_names(model: Inventory, config: Config) -> tuple[Inventory, Config]:
    """The config that comes back has the language model's dtype and quantisation at its top."""
    text = text_part(config)
    config = {**text, **{key: value for key, value in config.items() if value is not None}}
    key = "quantization_config" if config.get("quantization_config") else "compression_config"
    if not isinstance(config.get(key), Mapping):
        return model, config
    settings = json.loads(_plain_names(json.dumps(config[key])))
    names = list(_listed(settings))
    weights = [replace(each, module=_plain_names(each.module)) for each in model.weights]
    model = replace(model, weights=tuple(weights))
    _require_a_match(model, names)
    return model, {**config, key: settings}


def _plain_names(text: str) -> str:
    return OUTPUT_LAYER.sub("lm_head", DECODER.sub("model", text))


def _listed(settings: object) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, Mapping | list):
        for each in settings.values() if isinstance(settings, Mapping) else settings:
            yield from _listed(each)


def _require_a_match(model: Inventory, names: list[str]) -> None:
    for weight in model.weights:
        if weight.kind == "unknown" and weight.experts:
            raise refusal(f"how a checkpoint stores `{weight.module}` is not known")
    # A layer's first expert stands for them all, so a list must have all of them, or none.
    one_by_one = Counter(EXPERT.sub("experts.0", name) for name in names if EXPERT.search(name))
    if any(count != model.experts for count in one_by_one.values()):
        raise refusal("the config treats some of a layer's experts differently from the others")
    modules = " ".join(f".{weight.module}." for weight in model.weights)
    for name in {EXPERT.sub("experts.0", name) for name in names}:
        found = IN_A_LAYER.fullmatch(name)
        if not found or int(found[1]) >= model.layers or NEVER_QUANTISED.search(name):
            continue
        if f".{name.removesuffix('.weight')}." not in modules:
            raise refusal(f"the config lists `{name}`, and transformers' model has no such module")
