"""Read a config's `quantization_config`. What cannot be sized from it is refused."""

import re
from collections.abc import Mapping
from typing import Any

from labs.kit.errors import UsageError
from labs.memory.any_model.inventory import Inventory
from labs.memory.architecture import Architecture, Config, size
from labs.memory.formats import HEAD, WHOLE, Format, Quantization

Model = Architecture | Inventory

# Each of these changes what is stored, in a way that the formats below do not describe.
UNSUPPORTED = (
    "dequantize",
    "dynamic",
    "llm_int8_has_fp16_weight",
    "modules_to_convert",
    "rank",
    "adapter",
)


def read(config: Config, model: Model, value_bytes: float) -> Quantization | None:
    """`value_bytes` is the size of the dtype that the model computes in."""
    settings = config.get("quantization_config") or config.get("compression_config")
    if config.get("quantization"):
        raise refusal("the config has a `quantization` of a kind that is not known")
    if not settings:
        return None
    if not isinstance(settings, Mapping):
        raise refusal(f"`quantization_config` is {settings!r}, and not a table of settings")
    is_old_bitsandbytes = settings.get("load_in_4bit") or settings.get("load_in_8bit")
    method = settings.get("quant_method", "bitsandbytes" if is_old_bitsandbytes else None)
    reader = READERS.get(str(method).lower())
    if reader is None:
        raise refusal(f"`quant_method` is {method!r}, and not one of {', '.join(READERS)}")
    for key in UNSUPPORTED:
        if settings.get(key):
            raise refusal(f"`quantization_config` sets `{key}`")
    if config["model_type"] in ("gpt2", "openai-gpt"):
        raise refusal("the methods differ in which of a GPT-2's matrices they quantise")
    quantization = reader(settings, model, value_bytes)
    if model.tied and quantization.format_of(HEAD):
        raise refusal(f"`{HEAD}` is quantised, and is also tied to the embedding")
    return quantization


def _awq(settings: Config, model: Model, value_bytes: float) -> Quantization:
    _one_of(settings, "version", ("gemm", "gemv"), default=settings.get("format", "gemm"))
    bits = int(_one_of(settings, "bits", ("4", "8"), default=settings.get("w_bit", 4)))
    stored = Format(bits, 2 + bits / 8, _group_size(settings))
    return _all_but("awq", stored, [HEAD, *_names(settings, "modules_to_not_convert")])


def _gptq(settings: Config, model: Model, value_bytes: float) -> Quantization:
    _one_of(settings, "checkpoint_format", ("gptq", "gptq_v2"), settings.get("format", "gptq"))
    bits = int(_one_of(settings, "bits", ("2", "3", "4", "8")))
    stored = Format(bits, 2 + bits / 8, _group_size(settings), index_bytes=4)
    chosen = _names(settings, "modules_in_block_to_quantize")

    def format_of(name: str) -> Format | None:
        if name == HEAD:
            return stored if settings.get("lm_head") else None
        return stored if not chosen or _is_listed(name, chosen) else None

    return Quantization("gptq", format_of)


def _bitsandbytes(settings: Config, model: Model, value_bytes: float) -> Quantization:
    if model.experts:
        raise refusal("whether bitsandbytes quantises experts depends on what loads them")
    widths = [
        n for n in (4, 8) if settings.get(f"load_in_{n}bit", settings.get(f"_load_in_{n}bit"))
    ]
    if len(widths) != 1:
        raise refusal("bitsandbytes needs exactly one of `load_in_4bit` and `load_in_8bit`")
    # Double quantisation rounds the scales to a byte each, with an fp32 scale for 256 of them.
    scale_bytes = 1 + 4 / 256 if settings.get("bnb_4bit_use_double_quant") else 4
    stored = Format(4, scale_bytes, 64) if widths == [4] else Format(8, 4)
    skipped = _names(settings, "llm_int8_skip_modules")
    # A list of its own takes the place of the default one, which has the output layer.
    if settings.get("llm_int8_skip_modules") is None or model.tied:
        skipped.append(HEAD)
    return _all_but("bitsandbytes", stored, skipped)


def _fp8(settings: Config, model: Model, value_bytes: float) -> Quantization:
    _one_of(settings, "expert_dtype", ("fp8",), default="fp8")
    scale_bytes = 1 if settings.get("scale_fmt") == "ue8m0" else 4
    outputs, inputs = _block(settings, "weight_block_size")
    skipped = _names(settings, "modules_to_not_convert") + _names(settings, "ignored_layers")
    return _all_but("fp8", Format(8, scale_bytes, inputs, outputs), [HEAD, *skipped])


def _fbgemm_fp8(settings: Config, model: Model, value_bytes: float) -> Quantization:
    return _all_but("fbgemm_fp8", Format(8, 4), [HEAD, *_names(settings, "modules_to_not_convert")])


def _mxfp4(settings: Config, model: Model, value_bytes: float) -> Quantization:
    """As gpt-oss ships: only the experts, with a scale of one byte for each 32 weights."""
    if not isinstance(model, Inventory) or not model.experts:
        raise refusal("mxfp4 is known only for experts that are stored as gpt-oss's are")
    skipped = _names(settings, "modules_to_not_convert")

    def format_of(name: str) -> Format | None:
        return Format(4, 1, 32) if ".experts." in name and not _is_listed(name, skipped) else None

    return Quantization("mxfp4", format_of)


def _compressed_tensors(settings: Config, model: Model, value_bytes: float) -> Quantization:
    if _table(settings, "sparsity_config").get("format", "dense") != "dense":
        raise refusal("its weights are stored sparsely")
    cache = _table(settings, "kv_cache_scheme")
    groups = _table(settings, "config_groups")
    if not groups and not cache:
        raise refusal("compressed-tensors needs `config_groups`")
    targets: dict[str, Format] = {}
    for group in (_table(groups, name) for name in groups):
        if weights := _table(group, "weights"):
            layout = {"format": group.get("format") or settings.get("format")}
            stored = _compressed_format({**weights, **layout}, value_bytes)
            targets |= dict.fromkeys(_names(group, "targets"), stored)
    for target in targets:
        if target != "Linear" and (re.fullmatch(r"[A-Z]\w*", target) or "embed" in target):
            raise refusal(f"it quantises {target!r}, and only linear layers are known")
    ignored = _names(settings, "ignore")
    # A matrix's own name counts before a pattern, and a pattern before its class.
    by_rank = sorted(targets, key=lambda target: (target == "Linear", target.startswith("re:")))

    def format_of(name: str) -> Format | None:
        if any(_is_target(name, each) for each in ignored):
            return None
        return next((targets[each] for each in by_rank if _is_target(name, each)), None)

    cache_bytes = size(cache, "num_bits") / 8 if cache else None
    return Quantization("compressed-tensors", format_of, cache_bytes)


def _compressed_format(weights: Config, value_bytes: float) -> Format:
    unpacked = ("int-quantized", "float-quantized", "naive-quantized")  # a byte each, at any width
    fp4 = ("nvfp4-pack-quantized", "mxfp4-pack-quantized")  # with a scale of one byte
    layout = _one_of(weights, "format", ("pack-quantized", *unpacked, *fp4))
    bits = int(_one_of(weights, "num_bits", tuple("2345678"), default=8))
    if layout in unpacked:
        bits = 8
    group_bytes = 1 if layout in fp4 else value_bytes
    if not weights.get("symmetric", True):
        group_bytes += bits / 8
    by_group_size = {None: "tensor", -1: "channel"}.get(weights.get("group_size"), "group")
    strategies = ("tensor", "channel", "group", "tensor_group", "block")
    strategy = _one_of(weights, "strategy", strategies, default=by_group_size)
    if strategy == "tensor":
        return Format(bits, group_bytes, group_outputs=WHOLE)
    if strategy == "channel":
        return Format(bits, group_bytes)
    if strategy == "block":
        outputs, inputs = _block(weights, "block_structure")
        return Format(bits, group_bytes, inputs, outputs)
    index_bytes = 4 if weights.get("actorder") in ("group", "dynamic", True) else 0
    return Format(bits, group_bytes, size(weights, "group_size"), index_bytes=index_bytes)


READERS = {
    "awq": _awq,
    "gptq": _gptq,
    "bitsandbytes": _bitsandbytes,
    "fp8": _fp8,
    "fbgemm_fp8": _fbgemm_fp8,
    "mxfp4": _mxfp4,
    "compressed-tensors": _compressed_tensors,
}


def _all_but(method: str, stored: Format, skipped: list[str]) -> Quantization:
    return Quantization(method, lambda name: None if _is_listed(name, skipped) else stored)


def _is_listed(name: str, listed: list[str]) -> bool:
    """An entry names a matrix, or any module that it lies in, such as `model.layers.1.mlp`."""
    return any(_finds(rf"(^|\.)({entry.strip('.')})(\.|$)", name, entry) for entry in listed)


def _is_target(name: str, target: str) -> bool:
    """As compressed-tensors matches: by class, by the whole name, or by a pattern after `re:`."""
    if target.startswith("re:"):
        return _finds(f"^({target.removeprefix('re:')})", name, target)
    return target in ("Linear", name)


def _finds(pattern: str, name: str, entry: str) -> bool:
    try:
        return re.search(pattern, name) is not None
    except re.error:
        raise refusal(f"{entry!r} is neither a module's name nor a regular expression") from None


def _group_size(settings: Config) -> int:
    key = "q_group_size" if "q_group_size" in settings else "group_size"
    return WHOLE if settings.get(key) == -1 else size(settings, key, default=128)


def _block(settings: Config, key: str) -> list[int]:
    """Its outputs and inputs. With none, one scale serves the whole matrix."""
    block = settings.get(key) or [WHOLE, WHOLE]
    if not isinstance(block, list) or len(block) != 2:
        raise refusal(f"`{key}` is {block!r}, and not two sizes")
    return [size({key: side}, key) for side in block]


def _names(settings: Config, key: str) -> list[str]:
    """GPTQ's come as a list of lists."""
    entries = settings.get(key) or []
    if not isinstance(entries, list):
        raise refusal(f"`{key}` is {entries!r}, and not a list of names")
    return [str(name) for each in entries for name in (each if isinstance(each, list) else [each])]


def _table(settings: Config, key: str) -> Config:
    table = settings.get(key) or {}
    if not isinstance(table, Mapping):
        raise refusal(f"`{key}` is {table!r}, and not a table of settings")
    return table


def _one_of(settings: Config, key: str, known: tuple[str, ...], default: Any = None) -> str:
    value = default if settings.get(key) is None else settings[key]
    if str(value).lower() not in known:
        raise refusal(f"`{key}` is {value!r}, and not one of {', '.join(known)}")
    return str(value).lower()


def refusal(cause: str) -> UsageError:
    return UsageError(
        f"These quantised weights cannot be sized: {cause}. For an estimate, pass the unquantised "
        "model's config, with --bytes."
    )
