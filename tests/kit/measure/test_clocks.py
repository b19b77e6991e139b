"""The clock for calls back to back, on a simulated device."""

from types import SimpleNamespace

import pytest

from labs.kit.measure import methods


@pytest.mark.parametrize(("launch", "kernel"), [(5, 1), (1, 5)])
def test_back_to_back_gives_the_longer_of_the_launch_and_the_kernel(monkeypatch, launch, kernel):
    clock = SimpleNamespace(host=0, device=0)

    def call():
        clock.host += launch
        clock.device = max(clock.device, clock.host) + kernel

    def wait(result):
        clock.host = max(clock.host, clock.device)

    backend = SimpleNamespace(wait=wait, device_clock_how="")
    monkeypatch.setattr(methods, "_prepare", lambda *_: (backend, ()))
    monkeypatch.setattr(methods, "time", SimpleNamespace(perf_counter=lambda: clock.host))
    times = methods.alternating({"A": call}, tuple, rounds=2, calls=100, clock="back to back")
    assert times["A"].seconds == [5.01, 5.01] and "back to back" in times["A"].how
