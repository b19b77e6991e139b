"""Any causal model that transformers can build, counted on the meta device.

A tensor there has a shape and no data, so a model of 671 billion parameters takes no memory.
Only `building`, `weights` and `cache` import torch, and only when they are called for.
"""

from collections.abc import Mapping
from importlib.util import find_spec

from labs.kit import machine
from labs.kit.errors import UsageError
from labs.memory.any_model.inventory import Inventory
from labs.memory.architecture import FAMILIES, Config


def needs_transformers(config: Config) -> bool:
    """The chapter's own formulas count six families, and say what is wrong with a broken file."""
    if not isinstance(config, Mapping) or config.get("model_type") is None:
        return False
    is_altered = config.get("auto_map") or config.get("per_layer_config")
    return config["model_type"] not in FAMILIES or bool(is_altered)


def text_part(config: Config) -> Config:
    """A model that also sees or hears keeps its language model's sizes one level down."""
    text = config.get("text_config")
    return text if isinstance(text, Mapping) else config


def count(config: Config) -> int:
    _require_transformers(config)
    from labs.memory.any_model import building

    model, _ = building.build(config)
    return sum(each.numel() for each in model.parameters())


def read(config: Config) -> Inventory:
    """Build the model, list its weights, and run a short prompt to see what it caches."""
    _require_transformers(config)
    from labs.memory.any_model import building, cache, weights

    model, notes = building.build(config)
    inventory = weights.take_inventory(model, notes)
    return cache.with_caches(inventory, model)


def _require_transformers(config: Config) -> None:
    for package in ("transformers", "torch"):
        if find_spec(package) is None:
            raise UsageError(
                f"Counting this {config['model_type']!r} model needs {package}. "
                f"{machine.how_to_get(package)} Without it, these can be counted, unless the "
                f"config brings its own code: {', '.join(FAMILIES)}."
            )
