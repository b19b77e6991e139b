"""What a learner calls. Each lab has these methods as its functions; the CLI calls them too.

Whatever needs NumPy is imported where it is used, so that listing the labs stays quick.
"""

import contextlib
import importlib
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from labs.kit import runtime
from labs.kit.child.environment import keep_jax_on_cpu
from labs.kit.edition import require_edition
from labs.kit.errors import Interrupted, UsageError, unknown
from labs.kit.exercise import HINT_TITLES
from labs.kit.lab import NO_SOLUTIONS, Lab, find_lab
from labs.kit.measure import records
from labs.kit.project import Task
from labs.kit.questions import precision_needed
from labs.kit.report import progress
from labs.kit.report.output import Output, notebook
from labs.kit.report.summary import Report
from labs.kit.storage import receipt, starting
from labs.kit.storage.keeping import Keeper
from labs.kit.storage.workfolder import WorkFolder


def learners_functions(lab: Lab) -> dict[str, Callable[..., object]]:
    """`setup`, `predict`, `check` and the rest, for a lab's `__init__.py` to export."""
    workspace = Workspace(lab)
    return {name: getattr(workspace, name) for name in vars(Workspace) if not name.startswith("_")}


def _needs_an_answer(work: WorkFolder, exercise: Task) -> str:
    return f"This needs code of yours that passes, in {work.file(exercise)}. {NO_SOLUTIONS}"


class Workspace:
    """One lab, in one work folder."""

    def __init__(self, lab: Lab, dir: str | Path = "work") -> None:
        self._keeper = Keeper(WorkFolder(Path(dir).expanduser(), lab))
        self._assigned: list[Task] = []
        if notebook() is not None:
            keep_jax_on_cpu()

    @property
    def _work(self) -> WorkFolder:
        return self._keeper.work

    def setup(
        self,
        student: str | None = None,
        course: str | None = None,
        dir: str | Path | None = None,
        *,
        exercises: Sequence[str] | Mapping[str, float] | None = None,
        edition: str | None = None,
    ) -> Output:
        """Install what is missing, and write the starters or bring back this notebook's work.

        An assignment's notebook also gives its exercises' weights, and the edition that it needs.
        """
        # In a notebook with no widgets, transformers' progress bars warn as they are imported.
        warnings.filterwarnings("ignore", "IProgress not found")
        if edition is not None:
            require_edition(edition, self._work.lab)
        lab = self._work.lab
        self._assigned = [lab.task(name) for name in exercises or ()]
        weights = {
            each.name: exercises[name] if isinstance(exercises, Mapping) else each.max_points
            for name, each in zip(exercises or (), self._assigned, strict=True)
        }
        if dir is not None:
            self._keeper.work = WorkFolder(Path(dir).expanduser(), lab)
        notes = runtime.prepare(lab)
        notes += self._keeper.set_up(student, course, weights)
        known = self._work.history()
        if known.identity.student:
            notes.append(
                f"The questions for {known.identity.student} have numbers of their own, not the "
                "book's. Run each `predict` cell as it is to see yours."
            )
        notes += progress.about_the_identity(known, self._work.root)
        notes.append("For each exercise: predict, change the TODO lines, run the cell, and check.")
        return self._show(notes)

    def predict(self, question: str, value: object = None) -> Output:
        """Save a prediction, such as "37 MiB" or "73 * 100". Without one, show the question."""
        exercise = self._work.lab.exercise_asking(question)
        self._keeper.reopen()
        known = self._work.history()
        if value is not None and value is not ... and str(value).strip() not in ("", "?", "..."):
            saved_as = starting.predict(self._work, exercise, value)
            return self._show([saved_as, *progress.missing_id(known, self._work.root)])
        posed = known.identity.pose(exercise)
        ask = f'Answer with {posed.unit.name}, written like "{posed.unit.example}".'
        ask += f" Arithmetic will do too. {precision_needed(posed)}".rstrip()
        if saved := known.predictions(exercise):
            ask += f" Your prediction so far is {saved[-1]['typed']}."
        return self._show([posed.text, ask, *progress.missing_id(known, self._work.root)])

    def check(self, exercise: str | None = None) -> Report:
        """Check one exercise or project, or else all of the lab's exercises."""
        from labs.kit import checking

        chosen = self._work.lab.chosen(exercise)
        if exercise is None and self._assigned:
            chosen = tuple(self._assigned)
        with self._interruptible():
            self._keeper.reopen()
            results = [checking.check(self._work, each) for each in chosen]
        left = receipt.embed(self._work.history_with_code(chosen))
        return Report(self._work, results, left, self._keeper.may_have_lost_work).show()

    def submit(self, out: str | Path | None = None) -> Output:
        """Write the file to hand in, with every lab in the work folder. Colab downloads it."""
        from labs.kit.storage import submission

        with self._interruptible():
            notes = self._keeper.catch_up()
            path, summary = submission.write(self._work.root, out)
        notes.append(summary)
        gaps = progress.gaps(self._work.history_with_code(self._work.lab.tasks))
        if self._keeper.may_have_lost_work and gaps.keys() & {
            progress.UNTOUCHED,
            progress.UNPREDICTED,
        }:
            notes.append(f"{progress.RERUN} Then submit again.")
        shown = self._show(notes, self._work.lab.tasks)
        runtime.offer_download(path)
        return shown

    def hint(self, exercise: str) -> Output:
        """The next of three hints, after those that you have seen."""
        chosen = self._work.lab.exercise(exercise)
        self._keeper.reopen()
        seen = len(self._work.events(chosen, "hint"))
        if seen < len(chosen.hints):
            self._work.log("hint", chosen)
        hints = list(enumerate(zip(HINT_TITLES, chosen.hints, strict=True), 1))[: seen + 1]
        return self._show(
            [f"Hint {number} of 3, {title}: {text}" for number, (title, text) in hints]
        )

    def debug(self, exercise: str) -> Output:
        """The smallest failing case again, with its inputs and the full traceback."""
        from labs.kit.report.debugging import debug

        with self._interruptible():
            self._keeper.reopen()
            return debug(self._work, self._work.lab.task(exercise)).show()

    def walkthrough(self, exercise: str) -> Output:
        """The hints, a wrong answer's diagnosis and the worked answer, all folded."""
        from labs.kit.report.walkthrough import walkthrough

        with self._interruptible():
            self._keeper.reopen()
            return walkthrough(self._work, self._work.lab.exercise(exercise)).show()

    def has_answer(self, exercise: str, lab: str | None = None) -> bool:
        """Whether `answer` has any code to give. If it has none, this says why."""
        from labs.kit import checking

        work = self._work if lab is None else WorkFolder(self._work.root, find_lab(lab))
        chosen = work.lab.exercise(exercise)
        source = work.source(chosen)
        if work.lab.has_solutions or (source and checking.passes(work.lab, chosen, source)):
            return True
        print(f"Skipped. {_needs_an_answer(work, chosen)}")
        return False

    def answer(self, exercise: str, lab: str | None = None) -> ModuleType:
        """An exercise's code, to call here: yours if it passes, or else the worked answer.

        `lab` names another lab in the same work folder.
        """
        from labs.kit import checking

        work = self._work if lab is None else WorkFolder(self._work.root, find_lab(lab))
        chosen = work.lab.exercise(exercise)
        if chosen.suffix != ".py":
            raise UsageError(f"{chosen.filename} is not Python, so it cannot be imported.")
        source = work.source(chosen)
        file = work.file(chosen)
        whose = "your answer"
        if source is None or not checking.passes(work.lab, chosen, source):
            if not work.lab.has_solutions:
                raise UsageError(_needs_an_answer(work, chosen))
            source = work.lab.solution(chosen)
            whose = "the worked answer"
            file = work.lab.folder / "solutions" / chosen.filename
        print(f"Using {whose} to `{chosen.name}`.")
        # It is left out of sys.modules, so that `run_ranks` sends its functions by value.
        module = ModuleType(f"answer_to_{chosen.name}")
        exec(compile(source, str(file), "exec"), vars(module))
        return module

    def benchmark(
        self, quick: bool = False, out: str | Path | None = None, flags: str | Sequence[str] = ()
    ) -> Output:
        """Time the chapter's experiments here. From then on, charts draw them beside the book's.

        `flags` are the lab's own, as `labs bench LAB --help` lists them.
        """
        from labs.kit.measure.benchmarking import parts_of, run_benchmark

        folder = self._work.records if out is None else Path(out).expanduser()
        words = shlex.split(flags) if isinstance(flags, str) else flags
        written = []
        parts = parts_of(self._work.lab.package)
        for path in run_benchmark(self._work.lab, folder, quick, words):
            written.append(path)
            record = records.load(path)
            if report := parts[record.part].report:
                print(report(record, path))
        for name, (part, draw) in self._figures("charts").MEASURED.items() if written else ():
            runs = self._timed(folder, part)
            if runs and runs[-1].is_own:
                written.append(folder / f"{self._work.lab.name}-{name}.png")
                draw(runs).save(written[-1])
        return Output("\n".join(f"Wrote {path}" for path in written)).show()

    def figure(self, name: str) -> Output:
        """One of the chapter's figures. A measured one includes your latest benchmark run."""
        from labs.kit.figures import tier_times

        measured = self._figures("charts").MEASURED
        drawn = self._figures("drawings").DRAWN | tier_times.charts_of(self._work.lab)
        if name in drawn:
            chart = drawn[name]()
        elif name in measured:
            part, draw = measured[name]
            runs = self._timed(self._work.records, part)
            if not runs:
                raise UsageError(f"Nobody has measured {name!r} yet. Run `benchmark()` first.")
            chart = draw(runs)
        else:
            raise unknown("figure", name, [*drawn, *measured])
        return Output(repr(chart), chart._repr_html_()).show()

    def _timed(self, own: Path, part: str) -> list[records.Record]:
        """A run that had to skip everything has nothing to draw."""
        return [run for run in records.book_and_own(self._work.lab.folder, own, part) if run.series]

    def _show(self, lines: list[str], present: Sequence[Task] = ()) -> Output:
        left = receipt.embed(self._work.history_with_code(present))
        return Output("\n".join(lines), receipt=left).show()

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if notebook() is not None:
                self._show([])  # the cell's old receipt has already been wiped
            raise Interrupted from None

    def _figures(self, name: str) -> ModuleType:
        if not (self._work.lab.folder / "figures").is_dir():
            raise UsageError(f"{self._work.lab.name} has no figures.")
        return importlib.import_module(f"{self._work.lab.package}.figures.{name}")
