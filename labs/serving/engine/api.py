"""`Engine`, and its loop: schedule a batch, run it, and give each request its token."""

import itertools
import logging
import operator
import secrets
from collections.abc import Generator, Iterable
from typing import Any

import numpy as np
import torch

from labs.kit.errors import UsageError, require_counts, unknown
from labs.serving.engine import loading, policy
from labs.serving.engine.block_manager import BlockManager
from labs.serving.engine.model_runner import ModelRunner, default_pages
from labs.serving.engine.request import Request, SamplingParams
from labs.serving.engine.scheduler import Policy, Scheduler

FORMATS = ("int4", "fp8")
ADVICE = {
    "A prompt": "`tokenizer.encode(text)` makes one, and `generate` takes a list of such prompts.",
    "stop_tokens": "One is `[tokenizer.eos_token_id]`. The engine cannot stop at a string.",
}


class Engine:
    """Serves a transformers Llama, Qwen2 or Qwen3, from one thread. See docs/serving.md."""

    def __init__(
        self,
        model: Any,
        *,
        scheduler: Policy | None = None,
        quantize: str | None = None,
        device: str | torch.device | None = None,
        pages: int | None = None,
        page_size: int = 16,
        max_batch_tokens: int | None = None,
        max_running: int | None = None,
        share_prefixes: bool = True,
    ) -> None:
        loading.require_supported(model)
        if quantize is not None and quantize not in FORMATS:
            raise unknown("format", quantize, FORMATS)
        device = model.device if device is None else torch.device(device)
        if device.type == "cuda" and not torch.cuda.is_available():
            raise UsageError("PyTorch sees no NVIDIA GPU here. Leave `device` out to use the CPU.")
        has_kernels = loading.can_run_kernels(device)
        if max_batch_tokens is None:
            max_batch_tokens = 2048 if has_kernels else 512
        if max_running is None:
            max_running = 256 if has_kernels else 32
        require_counts(page_size=page_size, max_running=max_running)
        page_size = int(page_size)  # a narrow NumPy integer would overflow
        max_running = int(max_running)

        loaded = loading.load(model, has_kernels, device, quantize)
        if pages is None:
            pages = default_pages(loaded, page_size, max_running)
        require_counts(pages=pages, max_batch_tokens=max_batch_tokens)
        pages = int(pages)
        self.runner = ModelRunner(loaded, pages, page_size, max_running, use_graphs=has_kernels)
        self.scheduler = Scheduler(
            policy.schedule if scheduler is None else scheduler,
            BlockManager(pages, page_size, share_prefixes),
            int(max_batch_tokens),
            max_running,
        )
        self.max_length, self._limited_by = loading.longest_text(model.config)
        eos = model.generation_config.eos_token_id
        self.stop_tokens = [] if eos is None else np.ravel(eos).tolist()
        self._ids = itertools.count()
        self._is_stepping = False
        self._to_cancel: list[Request] = []
        if not has_kernels:
            logging.getLogger(__name__).warning(
                f"The engine is running on {device} in plain PyTorch. Its kernels, CUDA graphs "
                "and the savings of quantised weights need Triton and a T4 or a newer NVIDIA GPU."
            )

    def __repr__(self) -> str:
        how = "Triton kernels and CUDA graphs" if self.runner.use_graphs else "plain PyTorch"
        blocks = self.scheduler.blocks
        cache = f"{blocks.pages:,} pages of {blocks.page_size} tokens"
        return f"Engine({how} on {self.runner.device}, {cache})"

    @property
    def has_work(self) -> bool:
        return bool(self.scheduler.unfinished)

    def add_request(
        self,
        prompt: Iterable[int],
        max_new_tokens: int = 32,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        seed: int | None = None,
        stop_tokens: Iterable[int] | None = None,
    ) -> Request:
        """Queue a prompt, at any time between steps. By default it stops at the model's EOS."""
        stops = self.stop_tokens if stop_tokens is None else self._read(stop_tokens, "stop_tokens")
        seed = secrets.randbits(63) if seed is None else seed
        params = SamplingParams(max_new_tokens, frozenset(stops), temperature, top_k, top_p, seed)
        request = Request(next(self._ids), self._read(prompt, "A prompt"), params)
        if request.longest > self.max_length:
            raise UsageError(
                f"A prompt of {request.prompt_length:,} tokens with up to {max_new_tokens:,} new "
                f"ones can never fit: {self._limited_by} is {self.max_length:,}."
            )
        self.scheduler.add(request)
        return request

    def step(self) -> list[Request]:
        """One forward pass. Returns the requests that gained a token, which is `tokens[-1]`."""
        if not self.has_work:
            return []
        self._is_stepping = True
        try:
            batch = self.scheduler.schedule()
            return self.scheduler.update(batch, self.runner.run(batch.tokens))
        finally:
            self._is_stepping = False
            while self._to_cancel:
                self.scheduler.cancel(self._to_cancel.pop())

    def cancel(self, request: Request) -> None:
        """Free its pages. It keeps what it has produced. One that has finished is left alone."""
        if not isinstance(request, Request):
            raise UsageError(f"cancel takes what add_request returned, not {request!r}.")
        if self._is_stepping:  # as when the garbage collector closes an abandoned stream
            self._to_cancel.append(request)
        else:
            self.scheduler.cancel(request)

    def generate(
        self, prompts: Iterable[Iterable[int]], max_new_tokens: int = 32, **options: Any
    ) -> list[list[int]]:
        """Each prompt's new tokens, with any stop token. The options are `add_request`'s."""
        if options.get("stop_tokens") is not None:  # an iterator would last for one prompt
            options["stop_tokens"] = self._read(options["stop_tokens"], "stop_tokens")
        requests = []
        try:
            for prompt in prompts:
                requests.append(self.add_request(prompt, max_new_tokens, **options))
            for request in requests:
                while not request.finish_reason:
                    self.step()
        finally:  # after a refusal or an interrupt, nothing of this call stays behind
            for request in requests:
                self.cancel(request)
        return [request.output for request in requests]

    def stream(
        self, prompt: Iterable[int], max_new_tokens: int = 32, **options: Any
    ) -> Generator[int, None, None]:
        """Its new tokens as they come, while all other requests run too. Closing it cancels it."""
        tokens = self._follow(self.add_request(prompt, max_new_tokens, **options))
        next(tokens)
        return tokens

    def warm_up(self, longest: int = 2048) -> None:
        """Capture the graphs for texts of up to `longest` tokens now, so that no user waits."""
        require_counts(longest=longest)
        self.runner.capture_all(self.scheduler.max_batch_tokens, min(longest, self.max_length))

    def _follow(self, request: Request) -> Generator[int, None, None]:
        try:
            yield -1  # `stream` takes this, since a generator that never began has no `finally`
            for position in itertools.count(request.prompt_length):
                while position == len(request.tokens):
                    if request.finish_reason:
                        return
                    self.step()
                yield request.tokens[position]
        finally:
            self.cancel(request)

    def _read(self, tokens: Any, what: str) -> list[int]:
        """An id outside the embedding would otherwise stop a GPU for good."""
        try:
            listed = tokens.tolist() if hasattr(tokens, "tolist") else tokens
            ids = list(map(operator.index, listed))
        except TypeError:
            raise UsageError(
                f"{what} must be a list of token ids, not {tokens!r:.60}. {ADVICE[what]}"
            ) from None
        vocabulary = len(self.runner.model.embedding)
        if ids and not 0 <= min(ids) <= max(ids) < vocabulary:
            stray = min(ids) if min(ids) < 0 else max(ids)
            raise UsageError(f"{what} has the token {stray}. Ids run from 0 to {vocabulary - 1}.")
        return ids
