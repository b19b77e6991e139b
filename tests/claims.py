"""Ties each test in a lab's test_claims.py to the words of the chapter that it holds true."""

import pytest

from labs.kit.files import read_text
from labs.kit.lab import find_lab
from tools.project import ROOT, chapter_source


def pytest_configure(config):
    config.addinivalue_line("markers", "claim(*words): what the chapter says, as its source has it")


def require_words(source, quotes):
    """Line breaks do not matter, so that a paragraph can be wrapped again."""
    if not quotes:
        pytest.fail('Quote the words that this test holds true: @pytest.mark.claim("...")')
    text = " ".join(source.split())
    for words in quotes:
        if not words.strip() or " ".join(words.split()) not in text:
            pytest.fail(f"The chapter no longer says {words!r}. Bring this test into step with it.")


def pytest_runtest_call(item):
    if item.path.name == "test_claims.py" and item.path.is_relative_to(ROOT):
        source = read_text(chapter_source(find_lab(item.path.parent.name)))
        require_words(source, [words for mark in item.iter_markers("claim") for words in mark.args])
