import numpy as np
import pytest

from labs.kit.child.triton.programs import POISON
from labs.kit.exercise import Mistake
from labs.kit.judging import bills


@pytest.mark.parametrize("undefined", POISON)
def test_whatever_a_masked_load_gives_is_traced_to_it(undefined):
    with pytest.raises(Mistake, match="masked load"):
        bills.require_close("out", np.array([1, undefined]), np.ones(2), 0.01)


def test_a_finite_error_is_not_blamed_on_a_load():
    with pytest.raises(Mistake) as raised:
        bills.require_close("out", np.array([1.0, 2.0]), np.ones(2), 0.01)
    assert "masked load" not in str(raised.value)
