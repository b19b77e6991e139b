from labs.kit.lab import find_lab
from tools.mutate import mutants, survivors

STARTER = 'def f(x):\n    """Is 1 + 1."""\n    y = x  # TODO\n    z = 2\n    return y\n'
SOLUTION = 'def f(x):\n    """Is 1 + 1."""\n    y = x + x  # a + b\n    z = 2\n    return y * z\n'


def test_work_left_undone_comes_first_and_comments_are_left_alone():
    made = mutants(STARTER, SOLUTION, "f.py")
    assert made[0] == SOLUTION.replace("x + x  # a + b", "x  # TODO")
    assert made[1] == SOLUTION.replace("y * z", "y")
    assert made.index(SOLUTION.replace("x + x", "x - x")) < made.index(SOLUTION.replace("2", "3"))
    assert all("Is 1 + 1" in each and "a - b" not in each for each in made)


def test_a_barrier_is_deleted_from_cuda():
    solution = "void f() {\n  __syncthreads();  // wait\n}\n"
    assert "void f() {\n  ;  // wait\n}\n" in mutants("", solution, "f.cu")


def test_only_what_passes_is_listed():
    lab = find_lab("memory")
    exercise = lab.exercise("weights")
    tried = [lab.starter(exercise), lab.solution(exercise) + "unused = 1\n"]
    (survivor,) = survivors(lab, exercise, tried)
    assert survivor.endswith("+unused = 1")
