import pytest

from tests.grading.term import Term


@pytest.fixture
def term(tmp_path, bubblewrap):
    return Term(tmp_path)
