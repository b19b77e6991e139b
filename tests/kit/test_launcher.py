"""Ranks started from a script or a cell: they work, they fail clearly, and they leave nothing."""

import importlib
import os
import signal
import time
from types import SimpleNamespace

import nbformat
import psutil
import pytest
import torch
import torch.distributed as dist
from nbclient import NotebookClient

from labs.kit.launcher import RanksFailed, run_ranks


def test_each_rank_returns_its_own_result_and_its_printing_is_shown(capsys):
    offset = 100

    def work():
        x = torch.tensor([dist.get_rank()])
        pair = dist.new_group([0, 2])
        if dist.get_rank() != 1:
            dist.all_reduce(x, group=pair)
        if dist.get_rank() == 0:
            print("from", dist.recv(torch.zeros(1)))
        elif dist.get_rank() == 1:
            dist.send(torch.zeros(1), 0)
        names = [None] * 3
        dist.all_gather_object(names, "x" * dist.get_rank())
        return x.item() + offset, names

    assert run_ranks(work, 3) == [(x, ["", "x", "xx"]) for x in (102, 101, 102)]
    assert "from 1" in capsys.readouterr().out


def test_a_function_may_use_a_name_that_is_also_one_of_torchs_config_modules():
    importlib.import_module("torch.distributed.config")
    model = SimpleNamespace(config=7)
    assert run_ranks(lambda: model.config + dist.get_rank(), 2) == [7, 8]


@pytest.mark.parametrize(
    ("accident", "message"),
    [
        ("send", "Deadlock: rank 0 waits in barrier for rank 1; rank 1 waits to send to rank 0"),
        ("kill", r"Rank 1 died \(Killed"),
        ("raise", r"(?s)On rank 1: KeyError: 'x'\. Rank 0 was waiting for it\..*in work"),
    ],
)
def test_an_accident_is_explained_and_leaves_no_process(accident, message, tmp_path):
    def work():
        (tmp_path / str(os.getpid())).touch()
        dist.barrier()
        if dist.get_rank() == 1:
            if accident == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            dist.send({"send": torch.zeros(1)}["x" if accident == "raise" else accident], 0)
        dist.barrier()

    with pytest.raises(RanksFailed, match=message):
        run_ranks(work, 2)
    assert [psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir()] == [False, False]


@pytest.mark.parametrize("job", ["sleep", "compute"])
def test_a_rank_may_work_for_longer_than_a_stall(job, capsys):
    def work():
        pair = dist.new_group([0, 1])
        x = torch.ones(1)
        end = time.monotonic() + 3
        while dist.get_rank() == 1 and time.monotonic() < end:
            time.sleep(3) if job == "sleep" else torch.einsum("ij,jk", *torch.ones(2, 600, 600))
        dist.all_reduce(x)
        backends = [group._get_backend(x.device) for group in (dist.group.WORLD, pair)]
        return x.item(), min(backend.options._timeout.days for backend in backends)

    assert run_ranks(work, 2, stall_seconds=0.8) == [(2, 20)] * 2
    if job == "sleep":
        assert "the run goes on. Rank 1 is in `work`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        ("any source", "for 1 seconds.*Rank 0 is in `work`, at line"),
        ("a new group", "for 1 seconds.*Rank 0 is in `work`, at line"),
        ("in C++", "rank 0 waits in all_reduce for rank 1"),
        ("functional", "rank 0 waits in all_reduce for rank 1"),
    ],
)
def test_a_hang_outside_the_usual_calls_is_reported(hidden, message):
    def work():
        x = torch.ones(1)
        if dist.get_rank() == 1:
            dist.recv(x, 0)
        elif hidden == "any source":
            dist.recv(x)
        elif hidden == "in C++":
            dist.group.WORLD.allreduce([x]).wait()
        elif hidden == "functional":
            collectives = importlib.import_module("torch.distributed._functional_collectives")
            print(collectives.all_reduce(x, "sum", dist.group.WORLD) + 1)
        else:
            dist.new_group([0, 1])

    with pytest.raises(RanksFailed, match=f"Deadlock: {message}"):
        run_ranks(work, 2, stall_seconds=1)


@pytest.mark.parametrize("ranks", [0, -1, 2.5, True, "4", 1000])
def test_a_bad_count_is_refused(ranks):
    with pytest.raises(ValueError, match="ranks"):
        run_ranks(print, ranks)


def test_ranks_start_from_a_cell_twice_in_a_row(tmp_path):
    cell = """
import torch, torch.distributed as dist
from labs.ring_allreduce import run_ranks

def add_up():
    dist.all_reduce(x := torch.ones(1))
    return int(x)

print(run_ranks(add_up, 2))
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for _ in "ab"])
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    assert [each.outputs[-1].text for each in notebook.cells] == ["[2, 2]\n"] * 2
