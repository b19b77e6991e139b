"""Run one step: the KV cache, and a CUDA graph for each size of step.

A step is some two hundred kernels, and Python takes longer to launch most of them than they take to
run. A graph launches them all at once, but only at the shapes that it was captured with. So a step
is padded up to one of a few shapes, and each of those is captured when it is first met.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_void_p
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from labs.kernels import driver
from labs.kit.errors import UsageError
from labs.serving.engine.inputs import TILE, Inputs, Shape, Work, round_up
from labs.serving.engine.model import Model
from labs.serving.engine.sampler import sample

CPU_CACHE_BYTES = 2**30
SHORTEST_TABLE = 2048  # tokens
NON_BLOCKING = 1  # CUDA's flag for a stream that does not wait for the default one


class Graph(NamedTuple):
    inputs: Inputs
    graph: torch.cuda.CUDAGraph
    hidden: Tensor


def default_pages(model: Model, page_size: int, max_running: int) -> int:
    """Half of a GPU's free memory, or 1 GiB of a CPU's, but no more than could ever be used."""
    device = model.embedding.device
    budget = CPU_CACHE_BYTES
    if device.type == "cuda":
        torch.cuda.empty_cache()
        budget = torch.cuda.mem_get_info(device)[0] // 2
    token_bytes = len(model.layers) * 2 * model.kv_heads * model.dim * model.embedding.itemsize
    most_used = max_running * -(-len(model.rotations) // page_size)
    return max(1, min(budget // (token_bytes * page_size), most_used))


def padded(shape: Shape, page_size: int) -> Shape:
    """Few shapes, and little waste. Small steps wait on the weights, so their padding is free."""
    if shape.rows <= 32:
        rows = 1 << (shape.rows - 1).bit_length()
    else:
        rows = round_up(shape.rows, 32 if shape.rows <= 256 else 128)
    pages = -(-SHORTEST_TABLE // page_size)
    while pages < shape.pages:
        pages *= 4
    return Shape(rows, shape.has_tiles, pages)


class ModelRunner:
    def __init__(
        self, model: Model, pages: int, page_size: int, max_running: int, use_graphs: bool
    ) -> None:
        self.model = model
        self.device = model.embedding.device
        self.page_size = page_size
        self.max_running = max_running
        self.use_graphs = use_graphs
        self.graphs: dict[Shape, Graph] = {}
        self.spare_slot = pages * page_size  # in one more page, which takes the padding's writes
        shape = (len(model.layers), 2, pages + 1, page_size, model.kv_heads, model.dim)
        try:
            self.cache = model.embedding.new_empty(shape)
        except RuntimeError as error:
            raise UsageError(f"There is no room on {self.device} for {pages:,} pages.") from error
        if use_graphs:
            self._pool = torch.cuda.graph_pool_handle()  # one runs at a time, so they share memory

    @contextmanager
    def _own_settings(self) -> Iterator[None]:
        """A caller's settings must not reach the cache, or be captured in a graph."""
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, enabled=False),
            torch.accelerator.device_index(self.device.index),
        ):
            yield

    def run(self, work: Work) -> list[int]:
        """The token that would follow each request's last row."""
        with self._own_settings():
            tokens = sample(self.logits(work), list(work), self.model.ops.uniform)
        return tokens.tolist()  # the step's only wait for the device

    def logits(self, work: Work) -> Tensor:
        shape = Shape.of(work)
        if self.use_graphs:
            inputs, graph, hidden = self._graph_for(padded(shape, self.page_size))
            inputs.fill(work, self.page_size, self.spare_slot)
            graph.replay()
        else:
            inputs = Inputs(shape, self.max_running, self.device)
            inputs.fill(work, self.page_size, self.spare_slot)
            hidden = self.model.forward(inputs, self.cache)
        # What follows is launched while the graph runs, so it need not be in it.
        return self.model.lm_head(hidden[: len(work)])

    def capture_all(self, max_batch_tokens: int, longest: int) -> None:
        """The largest first, so that the others fit in the memory that it leaves."""
        if not self.use_graphs:
            return
        widths = range(1, -(-longest // self.page_size) + 1)
        tables = {padded(Shape(1, False, pages), self.page_size).pages for pages in widths}
        sizes = [(rows, False) for rows in range(1, self.max_running + 1)]
        # Any request in a step may need a tile that is almost all padding.
        most_rows = max_batch_tokens + (TILE - 1) * min(self.max_running, max_batch_tokens)
        sizes += [(rows, True) for rows in range(TILE, most_rows + 1, TILE)]
        shapes = {padded(Shape(*size, pages), self.page_size) for size in sizes for pages in tables}
        with self._own_settings():
            for shape in sorted(shapes, reverse=True):
                self._graph_for(shape)

    def _graph_for(self, shape: Shape) -> Graph:
        if shape not in self.graphs:
            self.graphs[shape] = self._capture(shape)
        return self.graphs[shape]

    def _capture(self, shape: Shape) -> Graph:
        inputs = Inputs(shape, self.max_running, self.device)
        inputs.fill({}, self.page_size, self.spare_slot)
        graph = torch.cuda.CUDAGraph()
        self.model.forward(inputs, self.cache)  # compiles the kernels, which a capture cannot
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self._capture_stream):
            graph.capture_begin(self._pool)
            try:
                hidden = self.model.forward(inputs, self.cache)
            finally:
                graph.capture_end()
        torch.cuda.synchronize(self.device)
        return Graph(inputs, graph, hidden)

    @cached_property
    def _capture_stream(self) -> torch.cuda.Stream:
        """Nothing but a capture may run on it, and `torch.cuda.Stream()` hands out used ones.

        cuBLAS gets a workspace when it first runs on a stream, and a graph keeps the address.
        torch.compile frees all the workspaces. Only one in our graphs' pool stays safe to use.
        """
        handle = c_void_p()
        if status := driver.library().cuStreamCreate(byref(handle), NON_BLOCKING):
            raise driver.error(status)
        return torch.cuda.ExternalStream(handle.value, self.device)
