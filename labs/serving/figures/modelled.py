"""What the modelled clock makes of the load that the engine was measured under."""

import math
from collections.abc import Sequence

import numpy as np

from labs.kit.errors import UsageError
from labs.kit.measure.records import Record
from labs.serving import metrics
from labs.serving.bench import traffic
from labs.serving.clock import Clock
from labs.serving.engine import policy
from labs.serving.simulation import Server, Step, simulate, token_times


def fit(tokens: Sequence[int], keys: Sequence[int], seconds: Sequence[float]) -> Clock:
    """Least squares on the relative error, for each place that the ridge point might be."""
    best = Clock(weights=float(np.median(seconds)), token=0, key=0)
    least = math.inf
    for ridge in np.geomspace(1, max(tokens), 48).tolist():
        terms = np.stack([np.ones(len(tokens)), np.maximum(tokens, ridge), keys], axis=1)
        terms /= np.array(seconds)[:, None]
        constants = np.linalg.lstsq(terms, np.ones(len(terms)), rcond=None)[0].clip(min=0)
        error = np.square(terms @ constants - 1).sum()
        fixed, token, key = constants.tolist()
        if token > 0 and error < least:
            least = error
            best = Clock(weights=ridge * token, token=token, key=key, fixed=fixed)
    return best


def burst_steps(record: Record) -> list[Step]:
    """When all arrive at once, no clock changes the batches. So these are the engine's own."""
    burst = record.one("burst")
    asked = traffic.chat(burst.settings["count"], None, **record.extras["lengths"])
    steps = list(simulate(policy.schedule, asked, Server(**record.extras["server"])))
    if len(steps) != len(burst.seconds):
        raise UsageError("This record was taken with other requests. Run the benchmark again.")
    return steps


def fitted_clock(record: Record) -> Clock:
    steps = burst_steps(record)
    keys = [sum(work.keys for work in step.work) for step in steps]
    return fit([step.tokens for step in steps], keys, record.one("burst").seconds)


def measured(record: Record) -> list[metrics.Summary]:
    return [
        metrics.Summary(*(series.settings[name] for name in metrics.Summary._fields))
        for series in record.select("load")
    ]


def predicted(record: Record, clock: Clock | None = None) -> list[metrics.Summary]:
    clock = clock or fitted_clock(record)
    server = Server(**record.extras["server"])
    summaries = []
    for series in record.select("load"):
        settings = series.settings
        asked = traffic.chat(settings["count"], settings["rate"], **record.extras["lengths"])
        times = token_times(list(simulate(policy.schedule, asked, server, clock)))
        summaries.append(metrics.summarise([each.seconds for each in asked], times))
    return summaries
