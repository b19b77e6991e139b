"""The notebooks, the pages and the records agree with the labs and with each other."""

import importlib
import itertools
import re
import tomllib
from dataclasses import replace
from functools import cache

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement

from labs.kit.lab import all_labs
from labs.kit.measure import records
from labs.kit.measure.benchmarking import parts_of
from tools.project import ROOT, chapter, chapter_source, repository
from tools.sync import facts, files

every_lab = pytest.mark.parametrize("lab", all_labs(), ids=lambda lab: lab.name)


@cache
def cells(lab):
    return nbformat.read(chapter(lab), 4).cells


def module(lab, name):
    return importlib.import_module(f"{lab.package}.figures.{name}")


def test_notebooks_measured_numbers_and_lists_of_labs_are_in_step():
    assert not list(files.out_of_step(repository())), "Run: make sync"


def test_the_book_has_every_chapter_in_order_and_there_is_no_other():
    parts = yaml.safe_load((ROOT / "_toc.yml").read_text())["parts"]
    pages = [(part["caption"], page["file"]) for part in parts for page in part["chapters"]]
    wanted = [(lab.part, f"chapters/{chapter(lab).stem}") for lab in all_labs()]
    assert [page for page in pages if page[1].startswith("chapters/")] == wanted
    assert sorted(ROOT.glob("chapters/source/*.md")) == list(map(chapter_source, all_labs()))


@every_lab
def test_every_fact_is_on_some_page(lab):
    pages = [path.read_text() for pattern in files.PAGES for path in ROOT.glob(pattern)]
    chapters = [cell.source for each in all_labs() for cell in cells(each)]
    shown = set(facts.SPAN.findall("".join(pages + chapters)))
    unused = [name for name in facts.facts_of(lab) if f"{lab.name}.{name}" not in shown]
    assert not unused, f"Show or delete these facts of {lab.name}: {', '.join(unused)}"


@every_lab
def test_a_chapter_uses_nothing_that_only_the_book_renders(lab):
    for cell in cells(lab):
        assert not re.search(r"```\{|:::|\{\w+\}`", cell.source), cell.source


@every_lab
def test_the_books_records_are_full_runs_of_the_code_as_it_is(lab):
    for name, part in parts_of(lab.package).items():
        paths = list((lab.folder / "records").glob(f"{lab.name}-{name}-*.json"))
        assert len(paths) == 1
        for record in map(records.load, paths):
            assert (record.platform, record.quick) == (part.book_platform, False)
            assert record.extras.get("core_for_each_rank", True)
            assert record.code == part.code_hashes(), "Timed code has changed: take a new record"


@every_lab
def test_every_figure_has_its_words_follows_the_theme_and_takes_a_learners_run(lab):
    charts = [draw() for draw in module(lab, "drawings").DRAWN.values()]
    assert all(chart.kind != "Measured" for chart in charts)
    for part, draw in module(lab, "charts").MEASURED.values():
        book = records.shipped(lab.folder, part)
        charts.append(draw([book, replace(book, is_own=True, device="NVIDIA T4")]))
        assert charts[-1].kind == "Measured" and book.date[:10] in charts[-1].caption
    for chart in charts:
        page = chart._repr_html_()
        assert chart.alt and chart.caption and "aria-label" in page
        assert "currentColor" in page and "#000000" not in page


def test_the_tested_versions_are_in_the_ranges_that_the_package_accepts():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    accepted = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    pinned = re.findall(r"(?m)^([\w-]+)==([\w.]+)", (ROOT / "requirements.txt").read_text())
    tested = {name.lower(): version for name, version in pinned}
    assert {Requirement(each).name for each in project["dependencies"]} <= set(tested)
    for requirement in map(Requirement, accepted):
        if requirement.name in tested:
            assert tested[requirement.name] in requirement.specifier, requirement


def test_the_readme_shows_a_real_diagnosis(labs, tmp_path):
    pytest.importorskip("triton")
    labs("start", "triton_matmul", "--solved")
    file = tmp_path / "work/triton_matmul/ragged_edges.py"
    file.write_text(file.read_text().replace("(rows < m) & (a_cols < k)", "a_cols < k"))
    shown = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    assert shown in labs("check", "triton_matmul", "ragged_edges").stdout


def test_the_readme_shows_a_real_inspection(labs):
    shown = re.findall(r"```console\n\$ labs (.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    command, *rows = shown[0].splitlines()
    verb, file = command.split()
    printed = " ".join(labs(verb, str(ROOT / file)).stdout.split())
    assert all(" ".join(row.partition("[")[0].split()) in printed for row in rows)


def test_the_workflows_run_every_target_that_ci_does():
    words = " ".join(re.findall(r"(?m)^make (.*)", (ROOT / ".ci/run").read_text())).split()
    targets = [word for word in words if not word.startswith("-")]
    workflow = yaml.safe_load((ROOT / ".github/workflows/tests.yml").read_text())
    # `make test` runs the linters.
    assert {"lint", *workflow["jobs"]["check"]["strategy"]["matrix"]["target"]} >= set(targets)
