"""One assignment and its output folder, graded again and again. The memory lab checks quickest."""

import json
from dataclasses import dataclass
from pathlib import Path

from labs.grading import run
from labs.memory import LAB
from tests.grading.classroom import NOON, entry, gradebook, rows, submitted, write, zipped

SETTING = 'title = "Set 1"\ncourse = "t"\n{more}\n[labs.memory]\nweights = 6\nkv_cache = 4\n'
LATER = "2027-02-01T18:00:00+00:00"


def work(student, wrong=(), time=NOON, course="t"):
    """Earns 10, less 3 if `weights` is wrong and 2 if `kv_cache` is."""
    exercises = {}
    for exercise in map(LAB.exercise, ("weights", "kv_cache")):
        source = LAB.solution(exercise)
        source = exercise.example.apply(source) if exercise.name in wrong else source
        exercises |= entry(student, f"{source}# {student}\n", exercise, course, time=time)
    fields = json.loads(submitted(student, exercises=exercises, course=course, time=time))
    return json.dumps(fields | {"labs": {"memory": fields["labs"]["timing"]}})


@dataclass
class Term:
    folder: Path
    batches: int = 0
    said: str = ""

    @property
    def out(self):
        return self.folder / "out"

    def grade(self, files=None, *, more="", setting=None, roster=None, overrides=None, **options):
        """With no files, the last batch again. Returns the totals."""
        if files is not None:
            self.batches += 1
            write(self.folder, {f"{self.batches}.zip": zipped(files)})
        setting = SETTING.format(more=more) if setting is None else setting
        if overrides is not None:
            write(self.out, {"overrides.csv": f"student,exercise,score,reason\n{overrides}\n"})
        for name, text in {"assignment": setting, "roster": roster}.items():
            options[name] = write(self.folder, {name: text}) / name if text else None
        download = self.folder / f"{self.batches}.zip"
        self.said = "\n".join(run.grade(download, self.out, run.Options(**options)))
        return {student: row["total"] for student, row in gradebook(self.out).items()}

    def notes(self, student):
        return gradebook(self.out)[student]["notes"]

    def column(self, file, name):
        return [row[name] for row in rows(self.out / file)]

    def files(self):
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}
