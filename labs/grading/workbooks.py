"""The cells of an .xlsx workbook, as the text that its user sees."""

import io
import re
import warnings
from datetime import datetime, time
from pathlib import Path
from typing import Any

from labs.kit.errors import UsageError


def sheets(data: bytes, path: Path) -> dict[str, list[list[str]]]:
    """Each visible sheet's rows, by its name."""
    import openpyxl  # slow to import, and most runs have no workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not keep
            book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except Exception:  # from zipfile, the XML parser or openpyxl itself
        raise UsageError(
            f"{path} is not an .xlsx workbook, or is damaged or locked. Save it as CSV or .xlsx."
        ) from None
    return {
        sheet.title: [[_shown(c.value, c.number_format) for c in row] for row in sheet.iter_rows()]
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }


def _shown(value: Any, style: str) -> str:
    if isinstance(value, datetime):
        is_a_date = value.time() == time() and "h" not in style.lower()
        return str(value.date() if is_a_date else value)
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    if "%" in style:
        return f"{100 * value:.10g}%"
    # Excel keeps 15 digits. A longer id comes out with an exponent, and is refused as rounded.
    text = f"{value:.15g}"
    return text.zfill(len(style)) if re.fullmatch("00+", style) else text
