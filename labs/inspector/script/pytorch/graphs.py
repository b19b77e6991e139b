"""CUDA graphs. Capturing only records operators, and each replay runs and counts them."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from labs.inspector.findings import Launch
from labs.inspector.script.patching import replace
from labs.inspector.script.pytorch import placement
from labs.inspector.script.pytorch.arithmetic import mapped
from labs.inspector.script.pytorch.call import Call
from labs.inspector.script.pytorch.operators import Operators
from labs.inspector.script.pytorch.placement import HOST, device_of, is_gpu
from labs.roofline.traffic import _tensors

WAIT_FOR_THE_GPU = ("_local_scalar_dense", "nonzero", "masked_select", "equal")


def install(stack: ExitStack, operators: Operators) -> None:
    program = operators.program

    class CUDAGraph:
        def __init__(self, keep_graph: bool = False) -> None:
            self.reset()

        def reset(self) -> None:
            self._steps: list[tuple[Any, dict[str, Any], list[Tensor]]] = []
            self._overwritten: list[tuple[Tensor, Tensor]] = []
            self._launches: list[Launch] = []

        def pool(self) -> None:
            pass

        def capture_begin(self, *args: Any, **kwargs: Any) -> None:
            self._first = len(program.findings.launches)
            operators.recorder = self._record

        def _record(self, func: Any, call: Call) -> Callable[[Any], None]:
            if call.name in WAIT_FOR_THE_GPU and is_gpu(device_of(call["self"])):
                raise RuntimeError("The host cannot wait for a value while a graph is captured.")
            changed = list(_tensors([call.get(name) for name in call.changed]))
            if call.name == "native_batch_norm":  # its schema does not say so
                changed += call.tensors("running_mean", "running_var")
            before = [(x.detach(), x.clone()) for x in changed]
            arguments = {name: mapped(Tensor.detach, x) for name, x in call.arguments.items()}

            def finish(result: Any) -> None:
                results = [x.detach() for x in _tensors(result)]
                devices = {device_of(x) for x in (*call.tensors(), *results)}
                is_view = func.is_view or torch.Tag.inplace_view in func.tags
                if devices - {HOST} and not is_view:
                    self._overwritten += before
                    self._steps.append((func, arguments, results))

            return finish

        def capture_end(self) -> None:
            operators.recorder = None
            launches = program.findings.launches
            self._launches = launches[self._first :]
            del launches[self._first :]
            if any(launch.language != "torch" for launch in self._launches):
                program.refuse("A `CUDAGraph` is covered only if all of its kernels are PyTorch's.")
            with placement.unwatched(), torch.inference_mode():
                for x, before in reversed(self._overwritten):
                    x.data.copy_(before)
            self._overwritten = []

        def replay(self) -> None:
            with placement.unwatched(), torch.inference_mode():
                for func, arguments, results in self._steps:
                    for kept, fresh in zip(results, _tensors(func(**arguments)), strict=False):
                        kept.copy_(fresh)
            for launch in self._launches:
                program.launched(dataclasses.replace(launch))

    @contextlib.contextmanager
    def graph(cuda_graph: CUDAGraph, *args: Any, **kwargs: Any) -> Iterator[None]:
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()

    def refuse(*args: Any, **kwargs: Any) -> None:
        program.refuse("`make_graphed_callables` is not covered. `torch.cuda.graph` is.")

    replace(
        stack,
        torch.cuda,
        CUDAGraph=CUDAGraph,
        graph=graph,
        graph_pool_handle=lambda: None,
        is_current_stream_capturing=lambda: operators.recorder is not None,
        make_graphed_callables=refuse,
    )
