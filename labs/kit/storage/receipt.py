"""The receipt that each call leaves in its cell, so that the saved notebook holds the work."""

import base64
import json
import re
import zlib
from dataclasses import replace
from typing import Any

from labs.kit.edition import edition
from labs.kit.errors import UsageError
from labs.kit.files import require_format
from labs.kit.storage.events import now
from labs.kit.storage.history import History

FORMAT = 2
MAX_BYTES = 4 * 2**20
Receipt = dict[str, Any]
DAMAGED = "A receipt in the notebook is damaged."


def embed(history: History) -> str:
    """A hidden HTML element with the lab's whole history.

    Running a cell again wipes its output, so no receipt may be the only one that knows something.
    """
    receipt = {
        "format": FORMAT,
        "edition": edition(),
        "time": now(),
        "lab": history.lab.name,
        **_without_earlier_checks(history).as_json(),
    }
    packed = base64.b64encode(zlib.compress(json.dumps(receipt).encode())).decode()
    return f'<span hidden data-labs-receipt="{packed}"></span>'


def _without_earlier_checks(history: History) -> History:
    """They change no mark, and would make a busy learner's notebook grow without end."""
    last = {(event["kind"], event.get("exercise")): event for event in history.events}
    kept = [
        event
        for event in history.events
        if event["kind"] not in ("check", "submit") or event in last.values()
    ]
    return replace(history, events=kept)


def packed_in(notebook: dict[str, Any]) -> list[str]:
    pages = (
        "".join(output.get("data", {}).get("text/html", ""))
        for cell in notebook.get("cells", [])
        for output in cell.get("outputs", [])
    )
    return [packed for page in pages for packed in re.findall(r'data-labs-receipt="([^"]*)"', page)]


def unpack(packed: str) -> Receipt:
    try:
        receipt = json.loads(zlib.decompressobj().decompress(base64.b64decode(packed), MAX_BYTES))
    except (ValueError, RecursionError, zlib.error):
        raise UsageError(DAMAGED) from None
    require_format(receipt, FORMAT, "A receipt in the notebook")
    if not {"time", "lab", "exercises"} <= receipt.keys():
        raise UsageError(DAMAGED)
    return receipt
