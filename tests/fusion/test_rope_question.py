"""The numbers in the question on RoPE."""

import re

from labs.fusion.exercises.rope import gradient_of_a
from labs.kit.questions import Draw


def test_the_gradient_of_a_cannot_be_copied_from_its_question():
    for seed in (None, *map(str, range(50))):
        question = gradient_of_a(Draw(seed))
        assert str(question.answer) not in re.findall(r"\d+", question.text)
