"""Load real weights, from Hugging Face or from a folder. No graded check needs them."""

import os
import textwrap
import warnings
from pathlib import Path
from typing import Any

from labs.kit import machine
from labs.kit.errors import UsageError
from labs.kit.lab import is_installed

DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
OR_A_FOLDER = (
    "To use a copy on this machine, pass its folder, or set LABS_MODEL to it. The exercises need "
    "no download."
)


def load_model(source: str | os.PathLike[str] | None = None) -> tuple[Any, Any]:
    """A Llama in fp32 on the CPU, and its tokenizer.

    `source` is a folder or a name on Hugging Face. Without one it is the environment's LABS_MODEL,
    or else SmolLM2-135M-Instruct. A model is downloaded once, and then read from the cache.
    """
    for package in ("torch", "transformers"):
        if not is_installed(package):
            raise UsageError(f"Loading a model needs {package}. {machine.how_to_get(package)}")
    # In a notebook with no widgets, the hub's progress bars warn as they are imported.
    warnings.filterwarnings("ignore", "IProgress not found")
    folder = _folder_of(os.fspath(source or os.environ.get("LABS_MODEL") or DEFAULT))
    if not (folder / "config.json").is_file():
        raise UsageError(f"{folder} has no config.json. It should be as `save_pretrained` left it.")
    try:
        return _read(folder)
    except UsageError:
        raise
    except Exception as error:  # each file's reader has errors of its own
        raise UsageError(f"Cannot load the model in {folder}: {_first_line(error)}") from error


def _folder_of(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if path.exists() or source.count("/") != 1 or source[0] in "./~":
        raise UsageError(f"{source!r} is neither a folder nor a name such as {DEFAULT!r}.")
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(source, "model.safetensors")
    if isinstance(cached, str) and Path(cached).with_name("tokenizer.json").exists():
        return Path(cached).parent
    try:
        return Path(huggingface_hub.snapshot_download(source, allow_patterns=FILES))
    except Exception as error:  # the hub's own, or its HTTP library's
        raise UsageError(
            f"There is no folder {source!r}, and it could not be downloaded from Hugging Face: "
            f"{_first_line(error)} {OR_A_FOLDER}"
        ) from error


def _read(folder: Path) -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type != "llama":
        raise UsageError(f"The chapter needs a Llama, and {folder} holds a {config.model_type}.")
    llama: Any = transformers.LlamaForCausalLM
    model, report = llama.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):  # transformers would fill them at random
        raise UsageError(f"{folder} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model, transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _first_line(error: Exception) -> str:
    line = textwrap.shorten(str(error).strip().partition("\n")[0], 300, placeholder=" [...]")
    return (line or type(error).__name__).rstrip(".") + "."
