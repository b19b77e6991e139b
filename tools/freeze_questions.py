"""Add each new question to tests/stored/questions, where a test keeps it from ever changing."""

import json
from pathlib import Path
from typing import Any

from labs.kit.exercise import Exercise
from labs.kit.lab import all_labs
from labs.kit.questions import Derivable
from labs.kit.storage.identity import Identity
from tools.project import ROOT

FOLDER = ROOT / "tests" / "stored" / "questions"
LEARNERS = [
    Identity(),
    Identity("ada"),
    Identity("ada", "spring"),
    Identity("Zoë 王", "2027/a"),
    Identity("s0001", "sample-term"),
    Identity("0012345", "autumn"),
]


def as_asked(exercise: Exercise) -> list[dict[str, Any]]:
    """An empirical question has no answer to keep."""
    return [
        {
            "text": question.text,
            "unit": question.unit.name,
            "answer": question.answer if isinstance(question, Derivable) else None,
        }
        for question in (learner.pose(exercise) for learner in LEARNERS)
    ]


def main(folder: Path = FOLDER) -> None:
    for lab in all_labs():
        file = folder / f"{lab.name}.json"
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        for exercise in lab.exercises:
            names = f"{exercise.name} {exercise.question_name}"
            if names not in stored:
                stored[names] = as_asked(exercise)
                print(f"Froze {lab.name}: {exercise.question_name}")
        file.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
