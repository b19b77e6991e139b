"""Tables as spreadsheets save them, and CSV as they can safely open it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from labs.grading import workbooks
from labs.kit.errors import UsageError
from labs.kit.files import decode

Row = dict[str, str]
Lines = list[list[str]]
TITLE_ROWS = 20  # how far down the header may be


def plain(text: str) -> str:
    """Letters and digits alone, without case or accents: the form in which names are compared."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def read(path: Path, starts_with_header: Callable[[Lines], bool], wanted: str) -> list[Row]:
    """The rows under the header, from a CSV file or a workbook."""
    data = path.read_bytes()
    is_workbook = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    readings = workbooks.sheets(data, path) if is_workbook else _by_delimiter(data, path)
    found = {}
    for name, raw in readings.items():
        lines = [list(map(_tidy, cells)) for cells in raw if plain("".join(cells))]
        places = (at for at in range(len(lines[:TITLE_ROWS])) if starts_with_header(lines[at:]))
        # A title such as "Student" can pass for a header, but is not as wide as the real one.
        if tables := [lines[at:] for at in places]:
            found[name] = max(tables, key=_width)
    if not found:
        raise UsageError(f"{path} needs a header with {wanted}.")
    if is_workbook and len(found) > 1:
        raise UsageError(f"{path} has a table on each of {', '.join(found)}. Keep only one sheet.")
    return _rows(max(found.values(), key=_width), path, is_workbook)


def _width(lines: Lines) -> int:
    return sum(map(bool, lines[0]))


def _by_delimiter(data: bytes, path: Path) -> dict[str, Lines]:
    text = decode(data, str(path))
    try:
        return {
            delimiter: list(
                csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            )
            for delimiter in ",;\t|"
        }
    except csv.Error as error:
        raise UsageError(f"{path} cannot be read as a table: {error}.") from None


def _tidy(cell: str) -> str:
    """Without stray spaces, or what was put round the text to keep a spreadsheet from it."""
    text = re.sub("[\u200b\u200e\u200f\ufeff]", "", unicodedata.normalize("NFC", cell)).strip()
    return re.sub(r"^'(?=[=+\-@])|^=\"(.*)\"$", r"\1", text)


def _rows(table: Lines, path: Path, is_workbook: bool) -> list[Row]:
    header, *lines = table
    columns = {name: header.index(name) for name in header if name}
    last = max(columns.values())
    for cells in lines:
        if not is_workbook and any(cells[last + 1 :]) and len(cells) > len(header):
            raise UsageError(
                f"In {path}, the row that starts {cells[0]!r} has more cells than the header. Put "
                "quotes round any cell that has a comma in it, and write 7,5 as 7.5."
            )
        if not is_workbook and any(_holds_rows(cell, len(header)) for cell in cells):
            raise UsageError(f"In {path}, the row that starts {cells[0][:30]!r} has an open quote.")
    return [
        {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        for cells in lines
        if cells != header
    ]


def _holds_rows(cell: str, width: int) -> bool:
    """A quote that is never closed takes the rows after it into one cell."""
    later = cell.split("\n")[1:]
    return bool(later) and all(len(re.findall(r"[,;\t]\S", x)) >= max(width - 2, 1) for x in later)


def to_number(cell: str) -> float | None:
    """A mark, with a decimal point or a decimal comma."""
    text = unicodedata.normalize("NFKC", cell).strip().replace(",", ".")
    return float(text) if re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", text) else None


def number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")


def as_csv(rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_as_text(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, also one that it split off at a ";"."""
    return cell if cell == "-" else re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)
