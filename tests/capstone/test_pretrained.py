"""Loading a learner's own model, and what is said when that cannot be done. Nothing is fetched."""

import json
import shutil

import huggingface_hub
import pytest
import safetensors.torch
import torch

from labs.capstone import load_model
from labs.kit.errors import UsageError
from tools import random_llama


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    random_llama.save(folder := tmp_path_factory.mktemp("llama"))
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "my llama")


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError("No route to host\nand much more")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args: None)
    monkeypatch.delenv("LABS_MODEL", raising=False)


def test_a_folder_is_named_by_an_argument_or_by_the_environment(folder, monkeypatch):
    model, tokenizer = load_model(folder)
    assert model.dtype == torch.float32 and not model.training
    assert tokenizer.decode(tokenizer.encode("a cat")) == "a cat"
    monkeypatch.setenv("LABS_MODEL", str(folder))
    assert torch.equal(load_model()[0].lm_head.weight, model.lm_head.weight)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "could not be downloaded from Hugging Face: No route to host. To use a copy"),
        ("./nowhere", "neither a folder nor a name"),
        ("a/b/c", "neither a folder nor a name"),
    ],
)
def test_a_model_that_is_not_there(source, said):
    with pytest.raises(UsageError, match=said):
        load_model(source)


def test_a_long_reason_is_cut_between_words(monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError("unreachable " * 40)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(UsageError, match=r"unreachable \[\.\.\.\]\. To use a copy"):
        load_model()


def another_family(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))


def one_weight_short(folder):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    del weights["model.norm.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load the model"),
        (lambda folder: (folder / "model.safetensors").write_text("a pointer"), "Cannot load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "Cannot load"),
        (another_family, "needs a Llama"),
        (one_weight_short, "lacks 1 of its weights, such as model.norm.weight"),
    ],
)
def test_a_damaged_folder(folder, damage, said):
    damage(folder)
    with pytest.raises(UsageError, match=said):
        load_model(folder)
