"""The engine on a CPU, against transformers' own `generate`."""

import copy
import random
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from labs.kernels.gpus import gpu_at
from labs.kernels.interpreter import interpreting
from labs.kit.errors import UsageError
from labs.serving import Engine
from labs.serving.engine import kernel_ops, loading, plain_ops, policy, quantized
from labs.serving.engine.inputs import TILE, Shape
from labs.serving.engine.model_runner import padded
from labs.serving.engine.request import Request, SamplingParams
from labs.serving.engine.sampler import sample
from labs.serving.engine.scheduler import ImpossibleBatch
from tests.kernels.compiling import compiling_for
from tests.serving.tiny_models import (
    VOCABULARY,
    prompts_of,
    round_like_the_kernels,
    shortfall,
    stock,
    tiny,
)

SHORT = {"factor": 4.0, "original_max_position_embeddings": 64, "rope_theta": 500.0}
LLAMA3 = SHORT | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MODELS = {
    "llama3 RoPE, tied": ("Llama", {"rope_parameters": LLAMA3, "tie_word_embeddings": True}),
    "biases": ("Llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 6}),
    "linear RoPE": ("Llama", {"rope_parameters": {"rope_type": "linear", "factor": 3.0}}),
    "Qwen2, YaRN": ("Qwen2", {"rope_parameters": SHORT | {"rope_type": "yarn"}}),
    "Qwen3": ("Qwen3", {"rms_norm_eps": 0.1}),
}


@pytest.fixture(scope="module")
def model():
    return tiny()


def poisoned(model, **options):
    engine = Engine(model, **{"pages": 32, "page_size": 4} | options)
    engine.runner.cache.fill_(torch.nan)
    return engine


def is_idle(engine):
    return (
        not engine.has_work and len(engine.scheduler.blocks.free) == engine.scheduler.blocks.pages
    )


@pytest.mark.parametrize("name", MODELS)
def test_greedy_text_is_stocks_and_the_model_is_unchanged(name):
    family, changes = MODELS[name]
    model = tiny(family, **changes)
    before = copy.deepcopy(model)
    prompts = prompts_of(1, 2, 16, 45)
    texts = poisoned(model, max_batch_tokens=40).generate(prompts, max_new_tokens=8)
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert model.config.to_dict() == before.config.to_dict()
    assert texts == [stock(model, prompt, 8) for prompt in prompts]


@pytest.mark.parametrize("seed", range(4))
def test_a_full_cache_changes_no_text_while_requests_come_and_go(model, seed):
    rng = random.Random(seed)
    engine = poisoned(model, pages=12, max_batch_tokens=rng.choice([7, 20, 64]), max_running=5)
    stems = prompts_of(20, 20, seed=seed)
    asked = {}
    most_users = 0
    while len(asked) < 14 or engine.has_work:
        if len(asked) < 14 and rng.random() < 0.6:
            prompt = [*rng.choice(stems)[: rng.randint(4, 20)], rng.randrange(VOCABULARY)]
            options = {"max_new_tokens": rng.randint(1, 24), "seed": rng.randrange(99)}
            options |= rng.choice([{}, {}, {"temperature": 1.0}, {"temperature": 2, "top_p": 0.8}])
            asked[engine.add_request(prompt, **options)] = prompt, options
        if engine.scheduler.running and rng.random() < 0.03:
            engine.cancel(rng.choice(engine.scheduler.running))
        engine.step()
        most_users = max(most_users, *engine.scheduler.blocks.users)

    assert is_idle(engine)
    assert most_users > 1 and any(request.preemptions for request in asked)
    alone = poisoned(model, share_prefixes=False)
    for request, (prompt, options) in asked.items():
        (text,) = alone.generate([prompt], **options)
        if "temperature" not in options:
            assert shortfall(model, prompt, text) < 1e-4
        is_cut = request.finish_reason == "cancelled"
        assert request.output == (text[: len(request.output)] if is_cut else text)


@pytest.mark.parametrize("ops", ["plain_ops", "kernel_ops"])
def test_a_padded_step_gives_stocks_logits(ops, monkeypatch):
    """As a graph would run it. The kernels run in Triton's interpreter."""
    model = tiny("Qwen3", num_hidden_layers=1)
    engine = poisoned(model, max_batch_tokens=24, max_running=3)
    if ops == "kernel_ops":
        engine.runner.model = loading.load(model, True, model.device, None)
    exact = Shape.of
    monkeypatch.setattr(Shape, "of", lambda work: padded(exact(work), page_size=4))
    for prompt in prompts_of(3, 1, 23):
        engine.add_request(prompt, 3)
    for _ in range(3):
        batch = engine.scheduler.schedule()
        with interpreting():
            logits = engine.runner.logits(batch.tokens)
        for row, (request, tokens) in zip(logits, batch.tokens.items(), strict=True):
            ids = torch.tensor([request.tokens[: request.computed + tokens]])
            torch.testing.assert_close(row, model(ids).logits[0, -1], atol=1e-4, rtol=0)
        engine.scheduler.update(batch, logits.argmax(-1).tolist())


def test_padding_leaves_few_shapes_and_whole_tiles():
    shapes = {rows: padded(Shape(rows, True, 129), 16) for rows in range(TILE, 2049, TILE)}
    assert all(each.rows >= rows and each.rows % TILE == 0 for rows, each in shapes.items())
    assert {each.pages for each in shapes.values()} == {512}
    assert len(set(shapes.values())) < 25


@pytest.mark.parametrize("format", ["int4", "fp8"])
def test_quantised_text_is_that_of_a_model_rounded_as_the_kernels_round(format):
    model = tiny("Qwen2")
    prompts = prompts_of(9, 2, 20)
    texts = poisoned(model, quantize=format).generate(prompts, 12)
    round_like_the_kernels(model, format)
    assert texts == [stock(model, prompt, 12) for prompt in prompts]


@pytest.mark.parametrize("format", ["int4", "fp8"])
def test_a_plain_quantised_layer_computes_what_the_kernel_does(format):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(3, 40), torch.randn(24, 40), torch.randn(24)
    plain, kernel = (quantized.linear(weight, bias, format, each) for each in (False, True))
    torch.testing.assert_close(plain(x), kernel(x), atol=1e-4, rtol=0)


def test_it_stops_where_stock_does():
    model = tiny()
    (prompt,) = prompts_of(5)
    whole = stock(model, prompt, 12)
    for eos in whole[4], [whole[7], whole[2]]:
        model.generation_config.eos_token_id = eos
        engine = poisoned(model)
        request = engine.add_request(prompt, 12)
        assert engine.generate([prompt], 12, stop_tokens=[]) == [whole]
        assert request.output == stock(model, prompt, 12) != whole
        assert request.finish_reason == "stop"
    stopped = whole[: whole.index(whole[9]) + 1]
    assert engine.generate([prompt], 12, stop_tokens=[whole[9]]) == [stopped]


def test_streams_share_steps_and_closing_one_cancels_it(model):
    engine = poisoned(model)
    prompts = prompts_of(5, 9, 3)
    first, second, unread = (engine.stream(prompt, 10) for prompt in prompts)
    start = [next(first) for _ in range(4)]
    assert [len(request.output) for request in engine.scheduler.running] == [4, 4, 4]
    first.close()
    del unread
    assert len(engine.scheduler.running) == 1
    assert [start, list(second)] == [stock(model, prompts[0], 4), stock(model, prompts[1], 10)]
    assert is_idle(engine) and engine.step() == []


def test_a_stream_that_is_closed_in_mid_step_is_cancelled_after_it(model):
    def schedule(batch):
        policy.schedule(batch)
        stream.close()

    engine = poisoned(model, scheduler=schedule)
    stream = engine.stream([1, 2, 3])
    (request,) = engine.step()
    assert request.finish_reason == "cancelled" and is_idle(engine)


def test_another_scheduler_drives_it_to_the_same_text(model):
    steps = []

    def newest_alone(batch):
        newest = max(batch.running + batch.waiting, key=lambda request: request.id)
        batch.add(newest, min(3, batch.pending(newest)))
        steps.append(newest.id)

    prompts = prompts_of(7, 4)
    texts = poisoned(model, scheduler=newest_alone).generate(prompts, 2)
    assert texts == [stock(model, prompt, 2) for prompt in prompts]
    assert steps == [1, 1, 1, 0, 0, 0, 0]
    engine = poisoned(model, scheduler=lambda batch: batch.add(batch.waiting[0], 8))
    with pytest.raises(ImpossibleBatch, match="only 7 to compute"):
        engine.generate(prompts)
    assert is_idle(engine)


@pytest.mark.parametrize(
    "options, kept",
    [({}, 5), ({"top_k": 3}, 3), ({"top_p": 0.7}, 2), ({"top_k": 2, "top_p": 0.6}, 1)],
)
def test_samples_follow_the_distribution(options, kept):
    expected = torch.tensor([0.5, 0.25, 0.15, 0.07, 0.03])
    order = torch.tensor([3, 0, 4, 1, 2])
    logits = 0.7 * expected.log()[order].expand(4000, 5) - 20
    requests = []
    for index in range(4000):  # both the seed and the place in the text must change the noise
        params = SamplingParams(99, temperature=0.7, seed=index // 60, **options)
        requests.append(Request(index, [0], params))
        requests[-1].tokens += [0] * (index % 60)
    shares = order[sample(logits, requests, plain_ops.uniform)].bincount(minlength=5) / 4000
    assert shares[kept:].sum() == 0
    torch.testing.assert_close(
        shares[:kept], expected[:kept] / expected[:kept].sum(), atol=0.025, rtol=0
    )


def test_the_kernels_noise_is_uniform_and_follows_the_whole_seed():
    with interpreting():
        noise = kernel_ops.uniform([5, 2**40 + 5, 5], 3000, torch.device("cpu"))
    assert torch.equal(noise[0], noise[2]) and noise[:2].corrcoef()[0, 1].abs() < 0.1
    torch.testing.assert_close(noise[1].sort().values, torch.arange(3000) / 3000, atol=0.04, rtol=0)


@pytest.mark.parametrize("capability", [75, 80, 90])
def test_its_own_two_kernels_compile(capability):
    pages = torch.empty(4, 16, 3, 64, dtype=torch.float16)
    with compiling_for(capability) as compiled:
        kernel_ops.store(pages[0], pages[1], pages, pages, torch.zeros(16, dtype=torch.int32))
        kernel_ops.uniform([1], 1000, pages.device)
    assert [f"sm_{capability}" in kernel.asm["ptx"] for kernel in compiled] == [True, True]


def test_only_a_seed_repeats_a_sample_and_the_coldest_is_greedy(model):
    engine = poisoned(model)
    prompts = [[1, 2, 3]] * 2
    first, second = engine.generate(prompts, 16, temperature=5)
    assert first != second
    first, second = engine.generate(prompts, 16, temperature=5, seed=1)
    assert first == second
    assert engine.generate(prompts, 8, temperature=1e-60) == engine.generate(prompts, 8)


@pytest.mark.parametrize(
    "prompt, options, message",
    [
        ([], {}, "at least one token"),
        ("Hello", {}, "list of token ids"),
        (7, {}, "list of such prompts"),
        ([1.5], {}, "list of token ids"),
        ([1, VOCABULARY], {}, "from 0 to 96"),
        ([-1], {}, "the token -1"),
        ([1] * 120, {}, "the whole cache holds 128"),
        ([1] * 250, {}, "max_position_embeddings is 256"),
        ([1], {"max_new_tokens": 0}, "max_new_tokens"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"top_p": 1.5}, "top_p"),
        ([1], {"top_k": 0}, "top_k"),
        ([1], {"seed": 0.5}, "seed"),
        ([1], {"stop_tokens": ["."]}, "cannot stop at a string"),
        ([1], {"stop_tokens": 5}, "stop_tokens must be a list of token ids, not 5. One is"),
    ],
)
def test_a_bad_request_is_refused_at_once_and_leaves_nothing_queued(
    model, prompt, options, message
):
    engine = poisoned(model)
    with pytest.raises(UsageError, match=message):
        engine.generate([torch.tensor([1, 2]), prompt], **options)
    with pytest.raises(UsageError, match=message):
        engine.stream(prompt, **options)
    assert is_idle(engine)


def test_a_sliding_window_is_refused_only_where_it_would_bite():
    model = tiny("Qwen2", use_sliding_window=True, sliding_window=12, max_window_layers=1)
    engine = poisoned(model)
    (prompt,) = prompts_of(8)
    assert engine.generate([prompt], 5) == [stock(model, prompt, 5)]
    with pytest.raises(UsageError, match="sliding window"):
        engine.generate([prompt], 6)


def test_what_it_cannot_run_is_refused(model):
    adapted = tiny()
    adapted.model.layers[1].mlp.up_proj = torch.nn.Sequential(adapted.model.layers[1].mlp.up_proj)
    embedded = tiny()
    embedded.model.embed_tokens = torch.nn.Sequential(embedded.model.embed_tokens)
    wrapped = tiny()
    wrapped.get_base_model = lambda: model  # as PEFT's wrappers have
    with torch.device("meta"):
        hollow = transformers.LlamaForCausalLM(model.config)
    for refused, options, message in [
        (model.model, {}, "not a LlamaModel"),
        ("Qwen/Qwen3-0.6B", {}, "not a str"),
        (tiny(hidden_act="gelu"), {}, "uses gelu"),
        (tiny(rope_parameters={"rope_type": "dynamic", "factor": 2.0}), {}, "'dynamic' RoPE"),
        (adapted, {}, "plain nn.Linear"),
        (hollow, {}, "not loaded"),
        (embedded, {}, "plain nn.Embedding"),
        (wrapped, {}, "merge_and_unload"),
        (tiny(is_causal=False), {}, "is causal"),
        (model, {"quantize": "int8"}, "Did you mean 'int4'"),
        (model, {"pages": 0}, "pages must be"),
        (model, {"pages": 2**50}, "no room"),
        (model, {"scheduler": "fcfs"}, "is a function"),
    ]:
        with pytest.raises(UsageError, match=message):
            Engine(refused, **options)


def test_on_a_cpu_it_says_so_and_takes_no_more_cache_than_it_could_use(model, caplog):
    engine = Engine(model)
    assert "plain PyTorch" in caplog.text
    assert repr(engine) == "Engine(plain PyTorch on cpu, 512 pages of 16 tokens)"


def test_stop_tokens_from_an_iterator_stop_every_prompt(model):
    outputs = poisoned(model).generate([[1, 2], [3]], 5, stop_tokens=iter(range(VOCABULARY)))
    assert [len(each) for each in outputs] == [1, 1]


def test_narrow_numpy_integers_do_not_overflow(model):
    narrow = {"pages": 64, "page_size": 4, "max_running": 200, "max_batch_tokens": 250}
    engine = Engine(model, **{name: np.uint8(count) for name, count in narrow.items()})
    prompts = [[1] * 100] * 3
    assert engine.generate(prompts, np.uint8(2)) == Engine(model, **narrow).generate(prompts, 2)
    with pytest.raises(UsageError, match="can never fit"):
        engine.generate([[1] * 200], np.uint8(100))


@pytest.mark.parametrize(
    "setting",
    [
        lambda: default_dtype(torch.bfloat16),
        lambda: torch.device("meta"),
        lambda: torch.autocast("cpu", torch.bfloat16),
    ],
    ids=["dtype", "device", "autocast"],
)
def test_a_callers_torch_settings_do_not_change_the_text(model, setting):
    prompts = prompts_of(9, 2, 20)

    def texts():
        return Engine(model).generate(prompts, 30, temperature=3, top_k=90, seed=1)

    expected = texts()
    with setting():
        assert texts() == expected


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(("budget", "places"), [(2048, 256), (40, 5), (7, 64)])
def test_warming_up_covers_a_burst_of_short_prompts(model, budget, places, monkeypatch):
    engine = Engine(model, max_batch_tokens=budget, max_running=places)
    monkeypatch.setattr(engine.runner, "use_graphs", True)
    monkeypatch.setattr(engine.runner, "_capture", lambda shape: None)
    engine.warm_up()
    for length in (1, 2, 8, 17, 33):
        requests = [engine.add_request(prompt) for prompt in prompts_of(*[length] * places)]
        assert padded(Shape.of(engine.scheduler.schedule().tokens), 16) in engine.runner.graphs
        for request in requests:
            engine.cancel(request)


@pytest.mark.parametrize(
    ("hip", "capability", "expected"),
    [(None, (7, 5), True), (None, (7, 0), False), ("7.0", (9, 4), False)],
)
def test_a_gpu_that_the_kernels_refuse_gets_plain_pytorch(hip, capability, expected, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert loading.can_run_kernels(torch.device("cuda")) == expected
    gpu = SimpleNamespace(
        major=capability[0], minor=capability[1], name="", multi_processor_count=1
    )
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: gpu)
    with nullcontext() if expected else pytest.raises(ValueError, match="sm_75"):
        gpu_at.__wrapped__(0)  # without its cache


def test_a_gpu_that_is_not_there_is_named(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UsageError, match="sees no NVIDIA GPU"):
        Engine(model, device="cuda")
