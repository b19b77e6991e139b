"""`debug()`: the smallest failing case again, with its inputs and the whole traceback."""

import linecache
from typing import Any

import numpy as np

from labs.kit import checking
from labs.kit.child.outcome import Frame
from labs.kit.exercise import Exercise
from labs.kit.report import markup, summary
from labs.kit.report.output import Output, notebook
from labs.kit.results import Result
from labs.kit.starting import require_runnable
from labs.kit.workfolder import WorkFolder


def debug(work: WorkFolder, exercise: Exercise) -> Output:
    source = require_runnable(work, exercise)
    result = checking.check_code(work.lab, exercise, source)
    case, lost, in_cell = result.failing_case, result.lost, notebook() is not None
    if case is None or lost is None:
        return Output(f"Nothing to debug: the code of `{exercise.name}` passes every case.")
    outcome = checking.run_cases(work.lab, exercise, source, [case])
    recount = exercise.recount or (lambda case, seen: _values(seen))
    sections = {
        f"Smallest failing case: {case.label}": _values(case.inputs),
        "Your code produced": recount(case, outcome.seen[0]) if outcome.seen else "",
        "It printed": outcome.output.rstrip(),
    }
    if outcome.failure is not None:
        frames = [_frame(result, frame, in_cell) for frame in outcome.failure.frames]
        sections["Traceback, innermost call last"] = "\n".join([*frames, outcome.failure.message])
    sections["Diagnosis"] = f"{lost.text}\n{summary.quote(result, lost, in_cell)}".rstrip()
    shown = {title: body for title, body in sections.items() if body}
    text = "\n\n".join(f"{title}\n{body}" for title, body in shown.items())
    html = "".join(
        markup.paragraph(f"<b>{markup.inline(title)}</b>") + markup.preformatted(body)
        for title, body in shown.items()
    )
    chart = result.picture() if result.picture and in_cell else None
    return Output(text, markup.box(html + (chart._repr_html_() if chart else ""), markup.BAD))


def _values(values: dict[str, Any]) -> str:
    return "\n".join(f"{name} = {_brief(value)}" for name, value in values.items())


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        body = np.array2string(value, precision=3, threshold=40, edgeitems=3, suppress_small=True)
        return f"{value.dtype}{list(value.shape)}\n{body}"
    if isinstance(value, dict) and {"id", "kind"} <= value.keys():  # one of a rank's calls
        peer = {"send": " to", "recv": " from"}.get(value["kind"])
        size = f" ({value['bytes']} bytes)" if "bytes" in value else ""
        return value["kind"] + (f"{peer} {value['peer']}" if peer else "") + size
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_brief(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        more = [f"... {len(value) - 8} more"] if len(value) > 8 else []
        items = [*map(_brief, value[:8]), *more]
        comma = ",\n    " if any(len(item) > 40 for item in items) else ", "
        return f"[{comma.join(items)}]"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _frame(result: Result, frame: Frame, in_cell: bool) -> str:
    if frame.is_learners:
        where = f"→ {summary.place(result, frame.line, in_cell)}"
        code = summary.source_line(result, frame.line)
    else:
        where = f"  {frame.file}, line {frame.line}"
        code = linecache.getline(frame.file, frame.line).strip()
    return f"{where}, in {frame.function}\n      {code}"
