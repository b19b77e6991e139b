"""Tell whether anyone has worked in a notebook since `make sync` wrote it.

The notebook holds a checksum of its own cells, so the answer needs neither git nor the source.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from labs.kit.files import read_text

KEY = "generated_sha256"
Notebook = dict[str, Any]


def load(path: Path) -> Notebook | None:
    """None if it is not a notebook, as after a merge with conflicts."""
    try:
        notebook = json.loads(read_text(path))
        of_cells(notebook)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return notebook


def of_cells(notebook: Notebook) -> str:
    """Ids and other metadata are left out, since merely opening and saving can change them."""
    contents = [
        [
            cell["cell_type"],
            "".join(cell["source"]),
            cell["metadata"].get("tags") or None,
            cell.get("outputs") or None,
            cell.get("attachments") or None,
        ]
        for cell in notebook["cells"]
    ]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]


def stamp(notebook: Notebook) -> None:
    notebook["metadata"][KEY] = of_cells(notebook)


def as_generated(notebook: Notebook) -> str | None:
    return notebook.get("metadata", {}).get(KEY)


def holds_work(path: Path) -> bool:
    """Whether writing over this file could lose something."""
    if not path.exists():
        return False
    notebook = load(path)
    return notebook is None or as_generated(notebook) != of_cells(notebook)
