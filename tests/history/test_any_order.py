"""Whatever a learner does, in whatever order, work keeps its marks and `submit` tells the truth."""

import random
import re
import shutil

import pytest

from labs import roofline, timing
from labs.kit.workspace import Workspace
from labs.memory import LAB
from tests.history.front_end import KINDS

WEIGHTS = {"weights": 1, "kv_cache": 4, "recompute": 5}
EXERCISES = [LAB.exercise(name) for name in WEIGHTS]
LEARNERS = 12
STEPS = 25


class Learner:
    """Acts at random, and remembers what has passed and is still in its cells."""

    def __init__(self, front, student):
        self.front = front
        self.identity = (student, "spring")
        self.chance = random.Random(student)
        self.passed = set()
        self.holds = {}  # by exercise and cell: whether the right answer is typed there
        front.run(front.cells[0])

    def act(self):
        often = [self.solve, self.run_a_cell, self.run_a_cell, self.come_back]
        seldom = [self.edit_code, self.edit_prediction, self.open_another_chapter, self.hand_in]
        front = self.front
        accidents = [front.restart, front.lose_disk, front.save, front.run_all, self.clear_a_cell]
        self.chance.choice(2 * often + seldom + accidents)()

    def solve(self):
        exercise = self.chance.choice(EXERCISES)
        self.front.run(self.edit_prediction(exercise, right=True))
        self.front.run(self.edit_code(exercise, LAB.solution(exercise)))
        check = self.chance.choice([rf'check\("{exercise.name}"\)', r"check\(\)"])
        if f"{exercise.name}: passed" in self.front.run(self.front.cell(check)):
            self.passed.add(exercise)

    def edit_code(self, exercise=None, source=None):
        exercise = exercise or self.chance.choice(EXERCISES)
        right = LAB.solution(exercise)
        others = [exercise.example.apply(right), LAB.starter(exercise), "half done("]
        source = source or self.chance.choice([right, *others])
        self.holds[exercise, "code"] = source == right
        return self.front.write(exercise, source)

    def edit_prediction(self, exercise=None, right=False):
        exercise = exercise or self.chance.choice(EXERCISES)
        self.holds[exercise, "prediction"] = right
        return self.front.predict(exercise, self.identity, 1 if right else 3)

    def run_a_cell(self):
        self.front.run(self.chance.choice(self.front.cells[:-1]))

    def clear_a_cell(self):
        self.chance.choice(self.front.cells)["outputs"] = []

    def come_back(self):
        self.front.save()
        self.front.restart()
        self.front.lose_disk()
        self.front.run(self.front.cells[0])

    def open_another_chapter(self):
        lab = self.chance.choice([timing.LAB, roofline.LAB])
        student, course = self.chance.choice([("", None), ("other", None), ("", "autumn")])
        self.front.shown = []  # its output goes to its own notebook
        Workspace(lab).setup(student, course)

    def hand_in(self):
        """Returns the total that was printed."""
        if "lab" not in self.front.shell.user_ns:
            self.front.run(self.front.cells[0])
        self.front.save()
        cell = self.front.cells[-1]
        cell["source"] = 'HAND_IN = True\nlab.submit("handed-in.json")'
        return float(re.search(r"memory: (\S+) of the 10 marks", self.front.run(cell))[1])

    def deserves(self):
        kept = [e for e in self.passed if self.holds[e, "code"] and self.holds[e, "prediction"]]
        return [exercise.name for exercise in kept]


@pytest.mark.parametrize("kind", KINDS)
def test_work_keeps_its_marks_and_every_file_gets_what_submit_printed(kind, opened, graded):
    deserved = {}
    printed = {}
    for student in (f"{kind}{number}" for number in range(LEARNERS)):
        learner = Learner(opened(student, kind), student)
        for _ in range(STEPS):
            learner.act()
        learner.front.save()
        shutil.copy("mine.ipynb", "before.ipynb")
        deserved[student] = learner.deserves()
        printed[student] = learner.hand_in()
        learner.front.save()
    assert sum(map(len, deserved.values())) > LEARNERS / 2 and len(set(printed.values())) > 3

    before, after = graded("before.ipynb"), graded("mine.ipynb")
    for student, names in deserved.items():
        for name in names:
            for book in (before, after):
                assert float(book[student][f"memory.{name}"]) == WEIGHTS[name], (student, name)
    assert totals(graded("handed-in.json")) == totals(graded("work")) == printed
    if kind == "blind":  # what this kernel could not see in the notebook still counts there
        assert all(total >= printed[student] for student, total in totals(after).items())
    else:
        assert totals(after) == printed


def totals(book):
    return {student: float(row["total"]) for student, row in book.items()}
