"""Files as people send them. Each gives the same work as a clean one, or a reason."""

import base64
import copy
import json
import os
import stat
import unicodedata
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labs.grading import uploads
from labs.grading.chapters import chapter_file
from labs.kit import quantities
from labs.kit.errors import UsageError
from labs.kit.lab import all_labs, find_lab
from labs.kit.storage import starting
from labs.kit.storage.identity import Identity
from labs.kit.storage.workfolder import WorkFolder
from labs.kit.workspace import Workspace
from labs.timing import LAB
from tests.grading.classroom import FIRST, RIGHT, WRONG, submitted, write, zipped


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """One learner's work, as the files of a work folder, a submission and a saved notebook."""
    folder = tmp_path_factory.mktemp("learner")
    workspace = Workspace(LAB, folder / "work")
    starting.start(WorkFolder(folder / "work", LAB), "Zoë 王", "spring")
    workspace.predict(FIRST.question_name, "1 ms")
    workspace.predict(FIRST.question_name, "704 µs")
    (folder / "work/timing/synchronize.py").write_text(RIGHT)
    report = workspace.check()
    workspace.submit(folder / "file.json")
    notebook = json.loads(chapter_file(LAB).read_text())
    for cell in notebook["cells"]:
        text = "".join(cell["source"]).replace('STUDENT = ""', 'STUDENT = "Zoë 王"')
        text = text.replace("student=STUDENT", 'student=STUDENT, course="spring"')
        text = text.replace('"stopwatch_reading", "?"', '"stopwatch_reading", "704 µs"')
        if text.startswith("%%writefile work/timing/synchronize.py"):
            text = text.partition("\n")[0] + "\n" + RIGHT.rstrip("\n")
        cell["source"] = text.splitlines(keepends=True)
    cleared = copy.deepcopy(notebook)
    notebook["cells"][-1]["outputs"] = [{"data": {"text/html": [report._repr_html_()]}}]
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in (folder / "work").rglob("*")
        if path.is_file()
    }
    return {
        "folder": files,
        "submission": (folder / "file.json").read_text(),
        "notebook": json.dumps(notebook, indent=1, ensure_ascii=False),
        "cleared": json.dumps(cleared, ensure_ascii=False),
    }


def found(tmp_path, files):
    return list(uploads.find(write(tmp_path / "uploads", files)))


def only_work(tmp_path, files):
    (upload,) = found(tmp_path, files)
    assert not upload.problem
    (work,) = upload.works
    return work


def as_windows(data):
    return data.decode().replace("\n", "\r\n").encode("utf-16")


WAYS = {
    "submission": lambda f: {"a.json": f["submission"]},
    "any name": lambda f: {"deep/er/homework (1).json.txt": f["submission"]},
    "BOM": lambda f: {"a.json": f["submission"].encode("utf-8-sig")},
    "UTF-16": lambda f: {"a.json": as_windows(f["submission"].encode())},
    "notebook": lambda f: {"01_timing (1).ipynb": f["notebook"].replace("\n", "\r\n")},
    "UTF-16 notebook": lambda f: {"王.ipynb": f["notebook"].encode("utf-16")},
    "zipped notebook": lambda f: {"a.zip": zipped({"x/a.ipynb": f["notebook"], "README": "hi"})},
    "folder": lambda f: {f"zoe/{name}": data for name, data in f["folder"].items()},
    "zip": lambda f: {"a.zip": zipped(f["folder"])},
    "zip from macOS": lambda f: {
        "a.zip": zipped(
            {f"Zoë/hw/{name}": data for name, data in f["folder"].items()}
            | {f"__MACOSX/{name}": b"\0" for name in f["folder"]}
            | {"Zoë/.DS_Store": b"\0", "Zoë/hw/": b""}
        ),
        "._a.zip": b"\0",
    },
    "zip from Windows": lambda f: {
        "a.zip": zipped({n.replace("/", "\\"): as_windows(data) for n, data in f["folder"].items()})
    },
    "zip of the contents": lambda f: {
        "a.zip": zipped({name.removeprefix("work/"): data for name, data in f["folder"].items()})
    },
    "zip of one lab": lambda f: {
        "a.zip": zipped({n[12:]: data for n, data in f["folder"].items() if "/timing/" in n})
    },
    "zip in a zip": lambda f: {"a.zip": zipped({"work.zip": zipped(f["folder"])})},
}


@pytest.mark.parametrize("way", WAYS)
def test_every_form_holds_the_same_work(forms, tmp_path, way):
    work = only_work(tmp_path, WAYS[way](forms))
    attempt = work.attempts["synchronize"]
    assert (work.identity.student, work.identity.course, work.notes) == ("Zoë 王", "spring", [])
    assert list(work.attempts) == ["synchronize"] and attempt.source == RIGHT
    assert [each["typed"] for each in attempt.predictions] == ["1 ms", "704 µs"]
    assert attempt.claimed == 1


def test_a_cleared_notebook_is_read_from_its_cells_and_never_run(forms, tmp_path):
    notebook = json.loads(forms["cleared"])
    for source in (f"open({str(tmp_path / 'ran')!r}, 'w')", "def broken(", "9 ** 9 ** 9 ** 9"):
        notebook["cells"].append({"cell_type": "code", "source": source})
    sums = "%time 1\nn = 2 * 50 // 16 + 1\nlab.predict(question='pool_size', value=n)"
    notebook["cells"].append({"cell_type": "code", "source": sums})
    work = only_work(tmp_path / "cleared", {"a.ipynb": json.dumps(notebook)})
    assert work.attempts.pop("fresh_inputs").predictions[-1]["value"] == 7
    assert work.digest() == only_work(tmp_path, {"a.json": forms["submission"]}).digest()
    assert "graded from its cells" in work.notes[0] and not (tmp_path / "ran").exists()


def with_receipt(forms, change):
    """The notebook, with one more receipt in an earlier cell."""
    notebook = json.loads(forms["notebook"])
    page = notebook["cells"][-1]["outputs"][0]["data"]["text/html"][0]
    packed = page.rpartition('data-labs-receipt="')[2].partition('"')[0]
    receipt = json.loads(zlib.decompress(base64.b64decode(packed)))
    packed = base64.b64encode(zlib.compress(change(receipt).encode())).decode()
    notebook["cells"][0]["outputs"] = [{"data": {"text/html": f'data-labs-receipt="{packed}"'}}]
    return {"a.ipynb": json.dumps(notebook)}


def test_the_last_check_counts_wherever_its_cell_is(forms, tmp_path):
    def later(receipt):
        receipt["exercises"]["synchronize"] |= {"source": WRONG, "time": "2999-01-01T00:00+00:00"}
        return json.dumps(receipt)

    work = only_work(tmp_path, with_receipt(forms, later))
    attempt = work.attempts["synchronize"]
    assert (attempt.source, attempt.in_cell) == (WRONG, RIGHT)
    assert "the better counts: synchronize" in work.notes[0]


@pytest.mark.parametrize(("typed", "counts"), [("5 µs", "704 µs"), (None, None)])
def test_a_cells_prediction_counts_only_if_it_does_better(forms, tmp_path, typed, counts):
    right = quantities.show(Identity("Zoë 王", "spring").pose(FIRST).answer, quantities.TIME)
    assert right != "704 µs"
    notebook = forms["notebook"].replace(
        'reading\\", \\"704 µs', f'reading\\", \\"{typed or right}'
    )
    attempt = only_work(tmp_path, {"a.ipynb": notebook}).attempts["synchronize"]
    assert [each["typed"] for each in attempt.predictions] == ["1 ms", counts or right]


def solved_folder(tmp_path, *names):
    for name in names:
        starting.start(WorkFolder(tmp_path / "work", find_lab(name)), "ada", solved=True)
    return tmp_path / "work"


@pytest.mark.parametrize("called", ["{} (1)", "homework", "capstone"])
@pytest.mark.parametrize("name", ["tensor_parallel", "flash_attention", "pipeline"])
def test_a_labs_folder_may_have_any_name(tmp_path, name, called):
    folder = (solved_folder(tmp_path, name) / name).rename(tmp_path / called.format(name))
    (upload,) = uploads.find(folder)
    (work,) = upload.works
    assert (work.lab, len(work.attempts)) == (name, len(find_lab(name).exercises))
    assert all(each.source and each.predictions for each in work.attempts.values())


@pytest.mark.parametrize("lab", all_labs(), ids=lambda lab: lab.name)
def test_one_file_alone_goes_to_its_own_lab(tmp_path, lab):
    for exercise in lab.exercises:
        work = only_work(
            tmp_path / exercise.name, {f"hw/{exercise.filename}": lab.solution(exercise)}
        )
        assert work.lab == lab.name


def test_two_labs_with_an_exercise_of_one_name_keep_their_own_predictions(tmp_path):
    (upload,) = uploads.find(solved_folder(tmp_path, "tensor_parallel", "capstone"))
    asked = {work.lab: work.attempts["split"].predictions for work in upload.works}
    for name, predictions in asked.items():
        question = find_lab(name).exercise("split").question_name
        assert [each["question"] for each in predictions] == [question, question]
    assert len(asked) == 2


@pytest.mark.parametrize("text", ["{", " " * 50_000_000, '{"format": 1}'], ids=len)
def test_one_bad_receipt_does_not_cost_the_others(forms, tmp_path, text):
    work = only_work(tmp_path, with_receipt(forms, lambda _: text))
    assert work.attempts["synchronize"].source == RIGHT and "damaged" in work.notes[0]


def link_member():
    member = zipfile.ZipInfo("a.json")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


REASONS = {
    "empty": (lambda: b"", "is empty"),
    "cut off": (lambda: submitted("a")[:200], "cut off"),
    "cut-off zip": (lambda: zipped({"a.json": submitted("a")})[:100], "cut off"),
    "pdf": (lambda: b"%PDF-1.7\xff\xfe", "not a submission"),
    "other JSON": (lambda: b'{"a": 1}', "not a submission"),
    "other notebook": (lambda: b'{"cells": []}', "not a submission"),
    "docx": (lambda: zipped({"word/document.xml": "<a/>"}), "holds no work"),
    "newer": (lambda: submitted("a").replace(b'"format": 1', b'"format": 99'), "has format 99"),
    "deep JSON": (lambda: b'{"a":' * 200_000, "not laid out"),
    "long source": (lambda: submitted("a", "#" * 300_000), "over 256 KiB"),
    "large file": (lambda: b" " * (33 * 2**20), "limit of 32 MiB"),
    "bomb": (lambda: zipped({"a": bytes(65 * 2**20)}), "the limit is 64 MiB"),
    "bomb in parts": (
        lambda: zipped({f"{n}.zip": zipped({"a": bytes(25 * 2**20)}) for n in range(3)}),
        "the limit is 13 MiB",
    ),
    "many files": (lambda: zipped({str(n): "" for n in range(5001)}), "the limit is 5,000"),
    "nested": (lambda: zipped({"a": zipped({"b": zipped({"c": zipped({"d": ""})})})}), "nested"),
    "bzip2": (lambda: zipped({"a.json": submitted("a")}, zipfile.ZIP_BZIP2), "other than deflate"),
    "climbs out": (lambda: zipped({"../../escaped.json": submitted("a")}), "outside the archive"),
    "absolute": (lambda: zipped({"/escaped.json": submitted("a")}), "outside the archive"),
    "link": (lambda: zipped({link_member(): "../other.json"}), "is a link"),
}


@pytest.mark.parametrize("kind", REASONS)
def test_a_bad_file_has_its_reason_and_spoils_no_other(tmp_path, kind):
    make, reason = REASONS[kind]
    bad, good = found(tmp_path, {"bad": make(), "good": submitted("b")})
    assert reason in bad.problem and not bad.works and good.works
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bad", "good", "uploads"]


def test_a_zip_that_understates_its_size_is_not_believed(tmp_path):
    size = 2**26
    data = zipped({"a.json": b"{" + bytes(size - 1)})
    lying = data.replace(size.to_bytes(4, "little"), (100).to_bytes(4, "little"))
    (upload,) = found(tmp_path, {"a.zip": lying})
    assert "damaged" in upload.problem


def test_links_pipes_and_empty_folders_on_disk_are_reported(tmp_path):
    folder = write(tmp_path, {"a.json": submitted("a")})
    (folder / "b.json").symlink_to("a.json")
    os.mkfifo(folder / "c.json")
    (folder / "d").mkdir()
    assert [bool(upload.problem) for upload in uploads.find(folder)] == [False, True, True, True]


def test_a_bulk_download_past_the_limit_is_refused_unread(tmp_path):
    data = zipped({f"a_{n}_1_a.json": b"1234567" for n in range(3)})
    inflated = data.replace((7).to_bytes(4, "little"), (2**32 - 2).to_bytes(4, "little"))
    with pytest.raises(UsageError, match="the limit is 8,192 MiB"):
        list(uploads.find(write(tmp_path, {"all.zip": inflated}) / "all.zip"))


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_names_in_a_zip_that_declares_no_encoding(tmp_path, encoding):
    name = "王芳".encode(encoding)
    data = zipped({"#" * len(name) + "_7_assignsubmission_file_/a.json": submitted("a")})
    (upload,) = found(tmp_path, {"all.zip": data.replace(b"#" * len(name), name)})
    assert upload.account.name == "王芳"


def test_accents_as_macos_writes_them(tmp_path):
    name = unicodedata.normalize("NFD", "José_7_assignsubmission_file_a.json")
    assert found(tmp_path, {name: submitted("a")})[0].account.name == "José"


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "\ud800", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("kind"), inner),
    max_leaves=3,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.data())
def test_any_field_may_hold_anything(tmp_path_factory, data):
    fields = json.loads(submitted("a"))
    slots = list(places(fields))
    holder, key = slots[data.draw(st.integers(0, len(slots) - 1))]
    holder[key] = data.draw(JUNK)
    (upload,) = found(tmp_path_factory.mktemp("junk"), {"a.json": json.dumps(fields)})
    assert bool(upload.problem) != bool(upload.works)
    for work in upload.works:
        text = json.dumps(json.loads(work.as_json()), ensure_ascii=False, allow_nan=False)
        assert work.from_json(text.encode().decode()) == work
