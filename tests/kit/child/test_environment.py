import os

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
