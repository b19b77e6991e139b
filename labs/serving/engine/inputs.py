"""A batch of requests, laid out as tensors whose shapes a CUDA graph can hold still.

Every token of the step is one row. The decodes come first, a row each. Then each chunk of a prompt
fills whole tiles of rows, with its padding (.) in front. With tiles of 4:

    a b c . | . . d d | d d d d | . e e e

Attention treats a tile as a short sequence of its own, with its request's pages and the length that
the request has reached by the tile's last row. So no shape depends on how the rows are divided.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from labs.serving.engine.request import Request

TILE = 16
Work = dict[Request, int]  # how many tokens each request computes


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class Shape(NamedTuple):
    rows: int
    has_tiles: bool
    pages: int  # the width of the page table

    @classmethod
    def of(cls, work: Work) -> "Shape":
        chunks = [round_up(tokens, TILE) for tokens in work.values() if tokens > 1]
        decodes = len(work) - len(chunks)
        rows = round_up(decodes, TILE) + sum(chunks) if chunks else decodes
        return cls(rows, bool(chunks), max(len(request.pages) for request in work))


class Inputs:
    """The tensors are views of one buffer, so that one copy takes them all to the device."""

    def __init__(self, shape: Shape, max_running: int, device: torch.device) -> None:
        requests = min(shape.rows, max_running) if shape.has_tiles else shape.rows
        tiles = shape.rows // TILE if shape.has_tiles else 0
        shapes = {
            "tokens": (shape.rows,),
            "positions": (shape.rows,),
            "slots": (shape.rows,),  # where each row's key and value go in the cache
            "last_rows": (requests,),  # of each request, since only those need logits
            "decode_lengths": (requests,),
            "tile_lengths": (tiles,),
            "decode_pages": (requests, shape.pages),
            "tile_pages": (tiles, shape.pages),
        }
        sizes = [round_up(math.prod(each), 8) for each in shapes.values()]  # keeps views aligned
        is_pinned = device.type == "cuda"
        self._staged = torch.zeros(
            sum(sizes), dtype=torch.int32, device="cpu", pin_memory=is_pinned
        )
        self._sent = self._staged.to(device)

        def views(buffer: torch.Tensor) -> dict[str, torch.Tensor]:
            parts = zip(shapes.items(), buffer.split(sizes), strict=True)
            return {name: part[: math.prod(each)].view(each) for (name, each), part in parts}

        self._host = {name: view.numpy() for name, view in views(self._staged).items()}
        self._device = views(self._sent)

    def __getitem__(self, name: str) -> torch.Tensor:
        return self._device[name]

    def fill(self, work: Work, page_size: int, spare_slot: int) -> None:
        host = self._host
        # A row of padding attends to nothing, and writes where nobody reads.
        host["slots"].fill(spare_slot)
        host["decode_lengths"].fill(0)
        host["tile_lengths"].fill(0)

        decodes = [request for request, tokens in work.items() if tokens == 1]
        self._fill_decodes(decodes, page_size)
        last_row = dict(zip(decodes, range(len(decodes)), strict=True))
        end = round_up(len(decodes), TILE)
        for request, tokens in work.items():
            if tokens > 1:
                end += round_up(tokens, TILE)
                self._fill_chunk(request, tokens, end, page_size)
                last_row[request] = end - 1
        host["last_rows"][: len(work)] = [last_row[request] for request in work]
        self._sent.copy_(self._staged, non_blocking=True)

    def _fill_decodes(self, requests: list[Request], page_size: int) -> None:
        host = self._host
        count = len(requests)
        table = host["decode_pages"]
        for row, request in enumerate(requests):
            table[row, : len(request.pages)] = request.pages
        host["tokens"][:count] = [request.tokens[request.computed] for request in requests]
        host["positions"][:count] = [request.computed for request in requests]
        host["decode_lengths"][:count] = [request.computed + 1 for request in requests]
        host["slots"][:count] = [
            request.pages[request.computed // page_size] * page_size + request.computed % page_size
            for request in requests
        ]

    def _fill_chunk(self, request: Request, tokens: int, end: int, page_size: int) -> None:
        host = self._host
        length = request.computed + tokens
        positions = np.arange(request.computed, length)
        pages = np.array(request.pages)
        rows = slice(end - tokens, end)
        host["tokens"][rows] = request.tokens[request.computed : length]
        host["positions"][rows] = positions
        host["slots"][rows] = pages[positions // page_size] * page_size + positions % page_size
        tiles = slice(rows.start // TILE, end // TILE)
        host["tile_pages"][tiles, : len(pages)] = pages
        host["tile_lengths"][tiles] = np.arange(length, request.computed, -TILE)[::-1]
