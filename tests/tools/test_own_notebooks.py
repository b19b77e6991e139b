"""Neither `make sync` nor `make lab` ever writes over a notebook that holds work."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tools import checksums, own_notebooks
from tools.sync import files

NAME = "01_lab.ipynb"
WORK = {
    "an answer": lambda cells: cells[1].update(source="mine"),
    "a paragraph": lambda cells: cells[0].update(source=cells[0].source + "\n\nMine."),
    "a new cell": lambda cells: cells.append(new_code_cell("mine")),
    "a deleted cell": lambda cells: cells.pop(),
    "a moved cell": lambda cells: cells.reverse(),
    "a tag": lambda cells: cells[1].metadata.update(tags=["mine"]),
    "a receipt": lambda cells: cells[1].outputs.append(new_output("stream", text="receipt")),
}


def edition(words):
    notebook = new_notebook(cells=[new_markdown_cell(words), new_code_cell("lab.check()")])
    checksums.stamp(notebook)
    return nbformat.writes(notebook)


def work_in(path, change=WORK["an answer"]):
    notebook = nbformat.read(path, 4)
    change(notebook.cells)
    nbformat.write(notebook, path)
    return path.read_bytes()


@pytest.fixture
def chapter(tmp_path):
    path = tmp_path / "chapters" / NAME
    path.parent.mkdir()
    path.write_text(edition("First"))
    return path


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "notebooks" / NAME


def sync(chapter):
    said = " ".join(files.write(chapter.parent.parent, {chapter: edition("Second")}))
    assert "Second" in chapter.read_text()
    return said


def make_lab(chapter):
    return " ".join(own_notebooks.prepare(chapter.parent.parent))


@pytest.mark.parametrize("change", WORK.values(), ids=WORK)
def test_sync_moves_work_to_where_make_lab_shows_it(chapter, copy, change):
    mine = work_in(chapter, change)
    assert f"is now notebooks/{NAME}" in sync(chapter)
    assert "left as it is" in make_lab(chapter)
    assert copy.read_bytes() == mine


def test_sync_never_puts_one_piece_of_work_over_another(chapter, copy):
    kept = set()
    for change in WORK.values():
        kept.add(work_in(chapter, change))
        sync(chapter)
    assert {path.read_bytes() for path in copy.parent.iterdir()} == kept


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n{}", "", "[]", '{"cells": [1]}'])
def test_a_file_that_is_no_notebook_is_kept_too_but_never_opened_as_the_chapter(
    chapter, copy, text
):
    chapter.write_text(text)
    assert "not a whole notebook" in make_lab(chapter)
    assert "Kept aside" in sync(chapter)
    assert not copy.exists() and copy.with_stem("01_lab-2").read_text() == text


def test_opening_and_saving_is_not_work(chapter, copy):
    notebook = nbformat.read(chapter, 4)
    notebook.metadata.language_info = {"name": "python", "version": "3.13.1"}
    notebook.cells[1].metadata.update(trusted=True, editable=True, tags=[])
    chapter.write_bytes(nbformat.writes(notebook).replace("\n", "\r\n").encode())
    assert "Kept aside" not in sync(chapter)
    assert not copy.parent.exists()


def test_a_copy_follows_its_chapter_until_it_is_worked_in(chapter, copy):
    make_lab(chapter)
    sync(chapter)
    assert make_lab(chapter) == ""
    assert copy.read_bytes() == chapter.read_bytes()
    mine = work_in(copy)
    assert make_lab(chapter) == ""
    chapter.write_text(edition("Third"))
    assert "The chapter has changed" in make_lab(chapter)
    assert copy.read_bytes() == mine


def test_work_in_the_chapters_folder_carries_on_in_the_copies(chapter, copy):
    nbformat.write(new_notebook(cells=[new_code_cell("mine, with no checksum")]), chapter)
    mine = chapter.read_bytes()
    (chapter.parent / "work").mkdir()
    (chapter.parent / "work" / "folder.json").write_text("mine")
    assert "Go on there" in make_lab(chapter)
    assert copy.read_bytes() == chapter.read_bytes() == mine
    assert (copy.parent / "work" / "folder.json").read_text() == "mine"
    later = work_in(copy, WORK["a new cell"])
    make_lab(chapter)
    assert copy.read_bytes() == later
