"""The notebook that this kernel is running, where its front end lets the kernel read it."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

from labs.kit.files import read_text
from labs.kit.report.output import notebook
from labs.kit.storage import saved_notebook
from labs.kit.storage.saved_notebook import SavedNotebook

COLAB_SECONDS = 15
# Where Jupyter's kernel, and VS Code, leave the notebook's path.
PATH_VARIABLES = ("__vsc_ipynb_file__", "__session__")


def read() -> SavedNotebook | None:
    """None if it cannot be had. That loses nothing: grading reads the same receipts and cells."""
    if notebook() is None:
        return None
    try:
        contents = _from_colab() if "google.colab" in sys.modules else _from_disk()
        return saved_notebook.read(contents) if contents else None
    except Exception:  # Colab's request is private, and may fail in any way
        return None


def _from_colab() -> Any:
    """As it stands in the browser, saved or not."""
    messages = importlib.import_module("google.colab._message")
    return messages.blocking_request("get_ipynb", timeout_sec=COLAB_SECONDS)["ipynb"]


def _from_disk() -> Any:
    """As it was last saved."""
    variables = notebook().user_ns
    for path in (Path(variables[name]) for name in PATH_VARIABLES if name in variables):
        # Some servers give the path from their own root. A kernel starts beside its notebook.
        for file in (path, Path(path.name)):
            if file.is_file():
                return json.loads(read_text(file))
    return None
