"""The suite's own machinery: choosing a lab's tests, and tying a claim to its chapter."""

import re
import subprocess
import sys

import pytest
import yaml

from labs.kit.lab import lab_names
from tests.by_lab import OWNERS, SHARED
from tests.claims import require_words
from tools.project import ROOT

# A lab's own folder, another's, and a shared file with cases of every lab and of none.
SOME_FILES = ("tests/memory/test_claims.py", "tests/tiling/test_debug.py", "tests/test_cli.py")


def collect(*flags):
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", *SOME_FILES, *flags]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def names(*flags):
    return [line for line in collect(*flags).stdout.splitlines() if "::" in line]


def test_a_lab_has_its_folder_and_its_cases_and_the_rest_is_shared():
    every = names()
    any_lab = "|".join(lab_names())
    owned = [name for name in every if re.search(rf"[/\[]({any_lab})[/\]]", name)]
    tiling = [name for name in owned if "tiling" in name]
    assert len({name.partition("::")[0] for name in tiling}) == 2
    assert names("--lab", "tiling") == tiling
    assert names("--lab", SHARED) == [name for name in every if name not in owned] != []


def test_an_unknown_lab_is_refused():
    done = collect("--lab", "tilling")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "Did you mean 'tiling'?" in done.stderr


def test_the_workflow_runs_every_lab_and_the_shared_tests():
    jobs = yaml.safe_load((ROOT / ".github/workflows/tests.yml").read_text())["jobs"]
    assert sorted([*jobs["labs"]["strategy"]["matrix"]["lab"], SHARED]) == sorted(OWNERS)
    assert jobs["check"]["steps"][-1]["run"].endswith(f"LAB={SHARED}")


def test_a_claim_survives_wrapping_but_not_rewording():
    require_words("B beats\nthe model.", ["beats the model"])
    for quotes in (["loses to the model"], ["beats the model", "by far"], [""], []):
        with pytest.raises(pytest.fail.Exception):
            require_words("B beats\nthe model.", quotes)
