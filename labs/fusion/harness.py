"""Runs the learner's fused code, and counts what it moves, saves and launches."""

import inspect
from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.fusion import capture, dynamo
from labs.fusion.meter import Meter
from labs.fusion.observed import Compiled, Run, Step, Training
from labs.fusion.overwriting import InPlaceMeter
from labs.fusion.running import both_passes, checked, one_call
from labs.kit.child import torch_trace
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_placement import Devices
from labs.kit.child.torch_trace import as_array
from labs.kit.child.triton.operators import address_of
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.worker import defined


def preload() -> None:
    dynamo.preload()
    torch_trace.preload()


def norm(answer: ModuleType, results: list[str], eps: float, **arrays: np.ndarray) -> Run:
    meter = Meter(arrays["x"].nbytes, **arrays)
    likes = dict.fromkeys(results, meter.tensors["x"])
    return one_call(meter, defined(answer, "rms_norm"), likes, eps)


def norm_backward(answer: ModuleType, rows: int, **arrays: np.ndarray) -> Run:
    meter = Meter(arrays["x"].nbytes, **arrays)
    likes = {"d_x": meter.tensors["x"], "d_weight": meter.tensors["weight"]}
    return one_call(meter, defined(answer, "backward"), likes, rows)


def swiglu(answer: ModuleType, **arrays: np.ndarray) -> Run:
    meter = Meter(arrays["gate"].nbytes, **arrays)
    inputs = {name: meter.tensors[name].requires_grad_() for name in ("gate", "up", "weight")}
    d_outs = {"out": meter.tensors["d_out"]}
    return both_passes(meter, defined(answer, "swiglu_down"), inputs, d_outs, ["gate", "up"])


def rope(answer: ModuleType, **arrays: np.ndarray) -> Run:
    meter = Meter(arrays["x"].nbytes, **arrays)
    inputs = {name: meter.tensors[name] for name in ("x", "cos", "sin")}
    inputs["x"].requires_grad_()
    d_outs = {"out": meter.tensors["d_out"]}
    return both_passes(meter, defined(answer, "rope"), inputs, d_outs, ["x"])


def loss_in_place(answer: ModuleType, logits: np.ndarray, labels: np.ndarray, block: int) -> Run:
    meter = InPlaceMeter(logits.nbytes, labels=labels)
    overwritten = meter.own(torch.from_numpy(logits))
    with meter.running():
        losses = defined(answer, "cross_entropy_")(overwritten, meter.tensors["labels"], block)
    results = checked(losses, {"losses": torch.empty(len(labels))})
    return meter.report(results | {"logits": overwritten.numpy()})


def loss_in_chunks(answer: ModuleType, chunk: int, **arrays: np.ndarray) -> Run:
    meter = Meter(0, **arrays)
    tensors = meter.tensors
    likes = {"loss": torch.empty(()), "d_x": tensors["x"], "d_weight": tensors["weight"]}
    return one_call(meter, defined(answer, "loss_and_gradients"), likes, chunk)


def compiled(answer: ModuleType, limit: float, **arrays: np.ndarray) -> Compiled:
    function = dynamo.traced(defined(answer, "activation"))
    tensors = [torch.from_numpy(each) for each in arrays.values()]
    returned = function(*tensors, limit)
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise Stop("`activation` should return two things: `hidden` and `size`.")
    hidden, size = returned
    size = torch.tensor(size) if isinstance(size, float) else size
    from_graphs = [id(tensor) for outputs in function.outputs for tensor in outputs]
    return {
        "results": {
            "hidden": as_array(hidden, "`hidden`", tensors[0].shape),
            "size": as_array(size, "`size`", ()),
        },
        "graphs": len(function.outputs),
        "breaks": dynamo.graph_breaks(str(answer.__file__)),
        "is_all_traced": all(id(each) in from_graphs for each in returned),
    }


def train_from_a_graph(
    answer: ModuleType, weight: np.ndarray, x: np.ndarray, y: np.ndarray, rates: list[float]
) -> Training:
    """`x` and `y` have a batch for each step."""
    trained = torch.from_numpy(weight)
    gpu = capture.Gpu(Devices(inspect.getsource(answer), key=address_of))
    with capture.imitating(gpu):
        step = defined(answer, "make_step")(trained, x.shape[1])
    if not callable(step):
        raise Stop("`make_step` should return a function.")
    weight_before = trained.detach().numpy().copy()

    steps: list[Step] = []
    losses: list[Any] = []
    for inputs, targets, lr in zip(torch.from_numpy(x), torch.from_numpy(y), rates, strict=True):
        gpu.captures = 0
        gpu.replays = 0
        gpu.launches = []
        with capture.imitating(gpu):
            losses.append(step(inputs, targets, lr))
        steps.append(
            {
                "loss": float(as_array(losses[-1], "The loss", ())),
                "loss_later": np.nan,
                "weight": trained.detach().numpy().copy(),
                "captures": gpu.captures,
                "replays": gpu.replays,
                "launches": gpu.launches,
            }
        )
    for each, loss in zip(steps, losses, strict=True):
        each["loss_later"] = loss.item()
    return {
        "weight_before": weight_before,
        "is_weight_written": address_of(trained) in gpu.written,
        "steps": steps,
    }


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.fusion.device import summary  # a graded run has no use for it

    return {"summary": summary(answer, exercise)}
