"""Ping-pong scheduling: the two workers take turns, so that they cannot fall into step.

In step, both want the tensor cores at once, and then both leave them idle. Each worker waits at a
barrier of its own, which opens when the other arrives there. Both must take equally many turns.
"""

from labs.kernels.flash.hopper.dialect import constexpr_function, gl, in_each_thread, jit
from labs.kernels.flash.hopper.rings import LOWER, UPPER

FIRST_BARRIER = 8  # of a program's 16. Triton numbers its own from 0, and needs four.


@jit
def begin(WORKER: gl.constexpr):
    if WORKER == LOWER:
        give(WORKER)


@jit
def take(WORKER: gl.constexpr):
    in_each_thread(_barrier("sync", WORKER))


@jit
def give(WORKER: gl.constexpr):
    in_each_thread(_barrier("arrive", 1 - WORKER))


@jit
def end(WORKER: gl.constexpr):
    """Leave no barrier half full."""
    if WORKER == UPPER:
        take(WORKER)


@constexpr_function
def _barrier(action, worker):
    """For the 256 threads of both workers."""
    return f"bar.{action} {FIRST_BARRIER + worker}, 256;"
