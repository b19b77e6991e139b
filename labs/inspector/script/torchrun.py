"""Run a script on several ranks, as torchrun would, and keep a ledger of what they say."""

import importlib
import os
import pickle
import sys
from contextlib import ExitStack
from dataclasses import replace as changed
from typing import Any

import torch.distributed as dist

from labs.inspector.findings import CannotRun, Fault, Findings, Request
from labs.inspector.script import exchanges
from labs.inspector.script.execution import execute
from labs.inspector.script.program import Program
from labs.inspector.script.pytorch import distributed
from labs.kit.child import messages, ranks
from labs.kit.child.ledger import Ledger
from labs.kit.child.outcome import Stop
from labs.kit.judging import nccl_rules

STALL_SECONDS = 20.0


def execute_on_ranks(request: Request, findings: Findings) -> None:
    """Adds every rank's findings to `findings`."""
    assert request.ranks is not None
    importlib.import_module("torch._dynamo")  # any optimiser does, and each rank would take seconds
    ledger = Ledger(request.ranks)
    heard: dict[int, Findings] = {}
    refusals: dict[int, CannotRun] = {}

    def hear(rank: int, name: str, value: Any) -> None:
        if name == "progress":
            request.progress(f"rank {rank}, {value[0]}", value[1])
        elif name == "refused":
            refusals[rank] = CannotRun(*value)
        else:
            heard[rank] = pickle.loads(bytes.fromhex(value))

    def main(rank: int, link: ranks.Link, store: dist.Store) -> None:
        _run_one_rank(request, rank, link, store)

    stop = None
    try:
        ranks.launch(main, ledger, STALL_SECONDS, hear)
    except Stop as error:
        stop = error
    if refusals:
        raise refusals[min(refusals)]
    for rank, own in sorted(heard.items()):
        _add(findings, own, rank)
    if stop is not None and "has_a_fault" not in stop.facts:
        findings.faults.append(exchanges.fault_of(stop, ledger))
    if stop is None and (found := nccl_rules.objection(list(map(ledger.calls, ledger.ranks)))):
        findings.faults.append(Fault(found.kind, found.line, found.message))
    findings.ranks = [exchanges.of_rank(ledger, rank) for rank in ledger.ranks]


def _run_one_rank(request: Request, rank: int, link: ranks.Link, store: dist.Store) -> None:
    os.environ.update(_environment(rank, request.ranks))
    sys.stdout.reconfigure(write_through=False, line_buffering=True)  # type: ignore[union-attr]
    own = Findings()

    def progress(what: str, done: float | None) -> None:
        if rank == 0 and len(own.launches) % 100 == 0:
            link.tell("progress", [what, done])

    request = changed(request, progress=progress)
    with ExitStack() as stack:
        messages.install()
        messages.current = distributed.Journal(link, "on copies", Program(request, own).line)
        distributed.install(stack, store)
        try:
            has_ended = execute(request, own)
        except CannotRun as refusal:
            link.tell("refused", [str(refusal), refusal.line])
            raise
    link.tell("findings", pickle.dumps(own).hex())
    if not has_ended:
        raise Stop("Its findings say why it stopped.", has_a_fault=True)


def _environment(rank: int, size: int | None) -> dict[str, str]:
    """Nothing listens at the address: the ranks meet through a file."""
    return {
        **dict.fromkeys(("RANK", "LOCAL_RANK", "ROLE_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), str(size)),
        "GROUP_RANK": "0",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "TORCHELASTIC_RUN_ID": "none",
    }


def _add(findings: Findings, own: Findings, rank: int) -> None:
    """A fault that every rank has is told once."""
    known = {(fault.kind, fault.line) for fault in findings.faults}
    for fault in own.faults:
        if (fault.kind, fault.line) not in known:
            findings.faults.append(changed(fault, message=f"On rank {rank}: {fault.message}"))
    findings.launches += [changed(launch, rank=rank) for launch in own.launches]
    findings.notes += [note for note in own.notes if note not in findings.notes]
    if rank == 0:
        findings.fusions = own.fusions
