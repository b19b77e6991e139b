"""The learner's own copies of the chapters, which `make lab` opens and git ignores."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from labs.kit.files import write_whole
from tools import checksums
from tools.project import ROOT

FOLDER = "notebooks"  # beside chapters/, so that a notebook's relative links hold in both


def prepare(root: Path) -> Iterator[str]:
    """Copy each chapter, unless its copy holds work. Yields what the learner should be told."""
    _link_work_folder(root)
    for chapter in sorted(root.glob("chapters/*.ipynb")):
        copy = root / FOLDER / chapter.name
        notebook = checksums.load(chapter)
        if notebook is None:
            yield f"chapters/{chapter.name} is not a whole notebook. `make sync` writes it again."
        elif not checksums.holds_work(copy):
            write_whole(copy, chapter.read_bytes())
            if checksums.holds_work(chapter):
                yield f"Your work in chapters/{chapter.name} is now in {FOLDER}/ too. Go on there."
        elif checksums.as_generated(checksums.load(copy) or {}) != checksums.as_generated(notebook):
            yield (
                f"{FOLDER}/{chapter.name} holds your work, so it is left as it is. The chapter has "
                "changed since: to get the new one too, rename yours and run `make lab` again."
            )


def rescue(root: Path, chapter: Path) -> Path:
    """Move a chapter that someone has worked in to where `make lab` will show it."""
    copy = root / FOLDER / chapter.name
    copy.parent.mkdir(exist_ok=True)
    if checksums.holds_work(copy) or checksums.load(chapter) is None:
        names = (copy.with_stem(f"{copy.stem}-{number}") for number in itertools.count(2))
        copy = next(name for name in names if not name.exists())
    return chapter.replace(copy)


def _link_work_folder(root: Path) -> None:
    """A chapter and its copy share one work folder."""
    (root / "chapters" / "work").mkdir(exist_ok=True)
    link = root / FOLDER / "work"
    link.parent.mkdir(exist_ok=True)
    if not link.exists():
        link.symlink_to(Path("..", "chapters", "work"), target_is_directory=True)


if __name__ == "__main__":
    for note in prepare(ROOT):
        print(note)
