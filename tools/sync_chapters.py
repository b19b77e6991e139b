"""Bring the notebooks and pages into step with the labs and their records.

A Markdown cell that holds only a marker becomes generated cells, which remember that marker and
are written afresh on every run:

    <!-- setup -->             the first cell
    <!-- question NAME -->     an exercise's heading, its question and its predict cell
    <!-- exercise NAME -->     its starter, its check, and its folded hints and answer
    <!-- figure NAME -->       a figure from the lab's charts.py or drawings.py
    <!-- listing FILE -->      a file of the lab, as code on the page
    <!-- benchmark -->         the cell that runs the learner's own benchmark

In any Markdown, <span data-fact="LAB.NAME"></span> is filled from the lab's facts.py, and
LAB.taken says where and when its records were taken. The README's chart is drawn again when its
record changes.
"""

import hashlib
import importlib
import itertools
import re
from functools import cache
from pathlib import Path
from string import Template
from typing import Annotated

import nbformat
import typer
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from PIL import Image

from labs.grading.chapters import predict_cell, starter_cell
from labs.kit.errors import unknown
from labs.kit.lab import Lab, all_labs, find_lab
from labs.kit.measure import records
from labs.kit.measure.chart import Chart, provenance
from labs.kit.questions import Draw
from labs.triton_matmul import charts
from tools.project import ROOT, chapter, repository

FACT = re.compile(r'(<span data-fact="(\w+)\.(\w+)">)[^<]*(</span>)')
README_CHART = ROOT / "docs" / "matmul-shapes.png"
BENCHMARK_CELL = """\
MEASURE_HERE = False  # True times this runtime, in a minute or two; then rerun any chart's cell
if MEASURE_HERE:
    lab.benchmark()"""


@cache
def _facts(lab: str) -> dict[str, str]:
    found = find_lab(lab)
    runs = map(records.load, sorted((found.folder / "records").glob("*.json")))
    taken = " ".join(dict.fromkeys(provenance([run]) for run in runs))
    return importlib.import_module(f"{found.package}.facts").facts() | {"taken": taken}


def fill_facts(text: str) -> str:
    def fill(match: re.Match[str]) -> str:
        opening, lab, name, closing = match.groups()
        if name not in _facts(lab):
            raise unknown("fact", name, _facts(lab))
        value = _facts(lab)[name]
        # A number stays on a line with its unit, but a sentence must be free to wrap.
        return opening + (value if value.endswith(".") else value.replace(" ", "\u00a0")) + closing

    return FACT.sub(fill, text)


def _code(source: str, *tags: str) -> NotebookNode:
    return new_code_cell(source.rstrip("\n"), metadata={"tags": list(tags)})


def _setup_source(lab: Lab) -> str:
    where = repository()
    requirement = f"git+{where.url}@{where.branch}" if where.url else ""
    template = Template((ROOT / "tools" / "setup_cell.py.txt").read_text(encoding="utf-8"))
    return template.substitute(repository=requirement, lab=lab.name)


def _generate(lab: Lab, marker: str) -> list[NotebookNode]:
    match marker.split():
        case ["setup"]:
            return [_code(_setup_source(lab), "remove-cell")]
        case ["benchmark"]:
            return [_code(BENCHMARK_CELL, "remove-cell")]
        case ["figure", name]:
            return [_code(f'lab.figure("{name}")', "remove-input")]
        case ["listing", file]:
            source = (lab.folder / file).read_text(encoding="utf-8")
            return [new_markdown_cell(f"```python\n{source.partition(chr(10) * 2)[2]}```")]
        case ["question", name]:
            exercise = lab.exercise(name)
            heading = f"### Exercise {lab.exercises.index(exercise) + 1}: {exercise.title}"
            return [
                new_markdown_cell(f"{heading}\n\n> **Predict.** {exercise.question(Draw()).text}"),
                _code(predict_cell(exercise), "remove-cell"),
            ]
        case ["exercise", name]:
            exercise = lab.exercise(name)
            return [
                _code(starter_cell(lab, exercise), "remove-output"),
                _code(f'lab.check("{name}")', "remove-cell"),
                _code(f'lab.walkthrough("{name}")', "remove-input"),
            ]
    raise ValueError(f"{chapter(lab).name} has an unknown marker: <!-- {marker} -->")


def marker_of(cell: NotebookNode) -> str | None:
    written = re.fullmatch(r"<!-- (.*) -->", cell.source.strip())
    return written[1] if written else cell.metadata.get("generated")


def synced_notebook(lab: Lab) -> str:
    cells = []
    for marker, group in itertools.groupby(nbformat.read(chapter(lab), 4).cells, marker_of):
        for cell in _generate(lab, marker) if marker else group:
            tags = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
            cell.metadata = tags | ({"generated": marker} if marker else {})
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
            else:
                cell.source = fill_facts(cell.source)
            if marker:  # a random id would change on every run
                cell.id = hashlib.sha256(f"{marker}{cell.source}".encode()).hexdigest()[:8]
            cells.append(cell)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {
        "kernelspec": kernel,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata=metadata)) + "\n"


def out_of_step() -> dict[Path, str | Chart]:
    """Each file that needs to change, with what it should hold."""
    wanted = {chapter(lab): synced_notebook(lab) for lab in all_labs()}
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        wanted[page] = fill_facts(page.read_text(encoding="utf-8"))
    stale: dict[Path, str | Chart] = {
        path: text for path, text in wanted.items() if text != path.read_text(encoding="utf-8")
    }
    # Pixels differ between machines, so the picture is compared by its description.
    chart = charts.shapes([records.shipped(find_lab("triton_matmul").folder, "triton")])
    with Image.open(README_CHART) as picture:
        if picture.info.get("Description") != repr(chart):
            stale[README_CHART] = chart
    return stale


def main(
    check: Annotated[bool, typer.Option(help="Change nothing; fail if out of step.")] = False,
) -> None:
    stale = out_of_step()
    for path, content in stale.items():
        print(f"{'Out of step' if check else 'Updated'}: {path.relative_to(ROOT)}")
        if check:
            continue
        if isinstance(content, Chart):
            content.save(path)
        else:
            path.write_text(content, encoding="utf-8")
    if check and stale:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
