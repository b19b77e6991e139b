import textwrap

import pytest

from labs.inspector import running


@pytest.fixture
def inspected(tmp_path, monkeypatch):
    """Takes a program's text, whose first line is the one after the opening quotes."""
    monkeypatch.chdir(tmp_path)

    def inspect(text, name="my script é.py", args=(), ranks=None):
        (tmp_path / name).write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
        return running.run(running.request_for(tmp_path / name, args, ranks, "H100"))

    return inspect
