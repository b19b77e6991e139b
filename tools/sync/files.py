"""Find the files that are out of step with their sources, and write them."""

from collections.abc import Iterator
from pathlib import Path

import nbformat
from PIL import Image

from labs.kit.figures.chart import Chart
from labs.kit.files import read_text, write_whole
from labs.kit.lab import all_labs, find_lab
from labs.kit.measure import records
from labs.triton_matmul.figures import charts
from tools import checksums, own_notebooks
from tools.project import ROOT, Repository, chapter, chapter_source
from tools.sync import cells, facts, lab_lists, source
from tools.sync.errors import Location

PAGES = ("*.md", "docs/*.md")
SETTINGS = ("pyproject.toml", ".github/workflows/tests.yml")
README_CHART = ROOT / "docs" / "matmul-shapes.png"


def generated(where: Repository) -> dict[Path, str]:
    """What each file should hold. Any error in a source is raised before a file is written."""
    chapters = {lab: source.read(chapter_source(lab)) for lab in all_labs()}
    wanted = {
        chapter(lab): nbformat.writes(cells.notebook(lab, written, where)) + "\n"
        for lab, written in chapters.items()
    }
    lists = lab_lists.lists(chapters)
    for pattern in (*PAGES, *SETTINGS):
        for path in ROOT.glob(pattern):
            text = facts.refresh_spans(read_text(path), Location(path, 1))
            wanted[path] = lab_lists.fill(text, Location(path, 1), lists)
    return wanted


def out_of_step(where: Repository) -> dict[Path, str | Chart]:
    stale: dict[Path, str | Chart] = {
        path: text
        for path, text in generated(where).items()
        if not path.exists() or read_text(path) != text
    }
    # Pixels differ between machines, so the picture is compared by its description.
    chart = charts.shapes([records.shipped(find_lab("triton_matmul").folder, "triton")])
    with Image.open(README_CHART) as picture:
        if picture.info.get("Description") != repr(chart):
            stale[README_CHART] = chart
    return stale


def write(root: Path, stale: dict[Path, str | Chart]) -> Iterator[str]:
    """Yields a line for each thing that it does."""
    for path, content in stale.items():
        name = path.relative_to(root)
        if path.suffix == ".ipynb" and checksums.holds_work(path):
            kept = own_notebooks.rescue(root, path).relative_to(root)
            yield (
                f"Kept aside: {name} was edited or run, and is now {kept}. "
                f"To change the chapter, edit chapters/source/{path.stem}.md."
            )
        if isinstance(content, Chart):
            content.save(path)
        else:
            write_whole(path, content)
        yield f"Updated: {name}"
