"""The one path for checking: run a file in a child process, and judge what comes back."""

import ast
import re
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from labs.kit import machine
from labs.kit.child import client
from labs.kit.child.cuda.sources import without_comments
from labs.kit.child.outcome import Outcome
from labs.kit.exercise import Case, Exercise, Mistake
from labs.kit.lab import Lab
from labs.kit.measure import records
from labs.kit.python_slips import caret_for_a_power
from labs.kit.questions import Derivable, mark_derivable, mark_empirical
from labs.kit.results import Mark, Result
from labs.kit.workfolder import Event, Identity, WorkFolder, digest

CHECK_SEED = 0


def check(work: WorkFolder, exercise: Exercise, seed: int = CHECK_SEED) -> Result:
    """Grade one exercise as it stands in the work folder, and note that in the journal."""
    source = work.source(exercise)
    if source is not None:
        work.back_up(exercise, source)
    try:
        result = _grade(work, exercise, source, seed)
    except client.Unavailable as obstacle:
        result = Result(work.lab.name, exercise, "unavailable", str(obstacle), source)
    if predictions := work.events(exercise, "predict"):
        result.first_prediction = predictions[0]["typed"]
        result.latest_prediction = predictions[-1]["typed"]
    if result.marks and source is not None:
        work.log("check", exercise, sha256=digest(source), points=result.points)
    return result


def _grade(work: WorkFolder, exercise: Exercise, source: str | None, seed: int) -> Result:
    lab = work.lab
    if obstacle := machine.obstacle(lab):
        raise client.Unavailable(obstacle)
    if source is None or is_starter(lab, exercise, source):
        note = _not_attempted(work, exercise, source)
        return Result(lab.name, exercise, "not_attempted", note, source)
    result = check_code(lab, exercise, source, seed)
    could_run = result.marks[0].earned and lab.runs_on_device and exercise.has_kernel
    if could_run and machine.has_accelerator(lab):
        result.device = _run_on_device(lab, exercise, source)
    identity, predictions = work.identity(), work.events(exercise, "predict")
    reveal = identity.course is None
    result.marks.insert(
        0, mark_prediction(lab, exercise, identity, predictions, work.records, reveal)
    )
    result.status = "failed" if result.lost else "passed"
    return result


def check_code(lab: Lab, exercise: Exercise, source: str, seed: int = CHECK_SEED) -> Result:
    """The marks for values and budget, whoever wrote the code and whatever they predicted."""
    cases = cases_of(exercise, seed)
    outcome = run_cases(lab, exercise, source, cases)
    result = Result(lab.name, exercise, "failed", source=source, output=outcome.output)
    result.marks.append(_mark_values(result, cases, outcome))
    if exercise.budget is not None:
        result.marks.append(_mark_budget(result, cases, outcome))
    shown = cases.index(result.failing_case) if result.failing_case else len(cases) - 1
    if shown < len(outcome.seen):
        case, seen = cases[shown], outcome.seen[shown]
        if result.marks[0].earned:
            result.counts, result.counted_on = exercise.counts(case, seen), case.label
        if exercise.picture is not None:
            result.picture = partial(exercise.picture, case, seen)
    result.status = "failed" if result.lost else "passed"
    return result


def passes(lab: Lab, exercise: Exercise, source: str) -> bool:
    if is_starter(lab, exercise, source):
        return False
    return check_code(lab, exercise, source).status == "passed"


def cases_of(exercise: Exercise, seed: int) -> list[Case]:
    return exercise.cases(np.random.default_rng([seed, zlib.crc32(exercise.name.encode())]))


def run_cases(lab: Lab, exercise: Exercise, source: str, cases: list[Case]) -> Outcome:
    inputs = [case.inputs for case in cases]
    return client.run(f"{lab.package}.harness", exercise.name, exercise.filename, source, inputs)


def _mark_values(result: Result, cases: list[Case], outcome: Outcome) -> Mark:
    exercise = result.exercise

    def lost(text: str, case: Case, line: int | None) -> Mark:
        advice = caret_for_a_power(result.source or "") if exercise.suffix == ".py" else ""
        parts = (text, advice, f"(Case: {case.label}.)")
        return Mark("values", False, " ".join(filter(None, parts)), line)

    for case, seen in zip(cases, outcome.seen, strict=False):
        try:
            exercise.judge(case, seen)
        except Mistake as mistake:
            result.failing_case = case
            return lost(str(mistake), case, mistake.line)
    if outcome.failure is None:
        every = "both" if len(cases) == 2 else f"all {len(cases)}"
        return Mark("values", True, f"Right in {every} cases.")
    result.failing_case = cases[min(len(outcome.seen), len(cases) - 1)]
    result.stopped_by, text = outcome.failure.kind, outcome.failure.message
    if outcome.loaded:
        explained = exercise.explain and exercise.explain(result.failing_case, outcome.failure)
        return lost(explained or text, result.failing_case, outcome.failure.line)
    return Mark("values", False, text, outcome.failure.line)


def _mark_budget(result: Result, cases: list[Case], outcome: Outcome) -> Mark:
    budget = result.exercise.budget
    if budget is None or not result.marks[0].earned:
        return Mark("budget", False, "Counted once the values are right.")
    for case, seen in zip(cases, outcome.seen, strict=True):
        try:
            met = budget(case, seen)
        except Mistake as mistake:
            result.failing_case = case
            return Mark("budget", False, f"{mistake} (Case: {case.label}.)", mistake.line)
    return Mark("budget", True, met)


def mark_prediction(
    lab: Lab,
    exercise: Exercise,
    identity: Identity,
    predictions: list[Event],
    own_records: Path | None = None,
    reveal: bool = False,
) -> Mark:
    """With `reveal`, a miss is followed by the right answer."""
    question = identity.pose(exercise)
    if not predictions:
        return Mark(
            "prediction", False, f"No prediction for `{exercise.question_name}`: {question.text}"
        )
    first, latest = predictions[0], predictions[-1]
    if isinstance(question, Derivable):
        earned, text = mark_derivable(question, latest["value"], reveal, latest["typed"])
        asked = Identity(latest.get("student"), latest.get("course")).pose(exercise)
        if not earned and asked.text != question.text:
            text = f"Your id or course seed has changed since you predicted. Now: {question.text}"
    else:
        runs = records.book_and_own(lab.folder, own_records, question.part)
        earned, text = True, mark_empirical(question, latest["value"], runs, latest["typed"])
    if first["value"] != latest["value"]:
        text += f" Your first prediction was {first['typed']}."
    return Mark("prediction", earned, text)


def _run_on_device(lab: Lab, exercise: Exercise, source: str) -> str:
    harness, inputs = f"{lab.package}.harness", [{"exercise": exercise.name}]
    outcome = client.run(harness, "on_device", exercise.filename, source, inputs, on_device=True)
    if outcome.failure is not None:
        return f"It did not run on this {lab.accelerator}. {outcome.failure.message}"
    return str(outcome.seen[0]["summary"])


def _not_attempted(work: WorkFolder, exercise: Exercise, source: str | None) -> str:
    note = work.no_file(exercise) if source is None else "Still the starter."
    if backups := work.backups(exercise):
        note += f" Your last version is safe in {backups[-1]}."
    return note


def is_starter(lab: Lab, exercise: Exercise, source: str) -> bool:
    """True if only comments and layout differ."""
    starter = lab.starter(exercise)
    if exercise.suffix == ".cu":
        ours, theirs = (re.findall(r"\w+|\S", without_comments(x)) for x in (starter, source))
        return ours == theirs
    try:
        return ast.dump(ast.parse(source)) == ast.dump(ast.parse(starter))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source.split() == starter.split()
