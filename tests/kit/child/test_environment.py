import os
import subprocess
import sys

import pytest

from labs.kit.child.environment import child_environment, keep_jax_on_cpu

SETUP = object()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], None),
        (["cpu"], "cpu"),
        ([SETUP], None),
        ([SETUP, SETUP], None),
        (["cpu", SETUP], "cpu"),
        (["cuda", SETUP, SETUP], "cuda"),
        ([SETUP, "cuda"], "cuda"),
        ([SETUP, "cuda", SETUP], "cuda"),
        (["tpu", SETUP, "cuda", SETUP], "cuda"),
    ],
)
def test_a_child_gets_the_platforms_that_the_learner_chose_last(steps, expected, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.delenv("LABS_JAX_PLATFORMS", raising=False)
    for step in steps:
        if step is SETUP:
            keep_jax_on_cpu()
            assert os.environ["JAX_PLATFORMS"] == "cpu"
        else:
            os.environ["JAX_PLATFORMS"] = step
    assert child_environment().get("JAX_PLATFORMS") == expected
    assert "LABS_JAX_PLATFORMS" not in child_environment()


def test_torch_in_a_child_leaves_the_tpu_to_jax(tmp_path):
    """A stand-in for torch_tpu, which registers itself to be loaded by `import torch`."""
    about = tmp_path / "grabs_the_chip-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: grabs-the-chip\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[torch.backends]\nchip = grabs_the_chip:load\n")
    (tmp_path / "grabs_the_chip.py").write_text("def load(): print('grabbed')")

    def printed(environment):
        command = [sys.executable, "-c", "import torch"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert "grabbed" in printed(os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "1"})
    assert "grabbed" not in printed(child_environment())
