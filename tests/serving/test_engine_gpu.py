"""The engine with its kernels and CUDA graphs."""

import pytest
import torch

from labs.serving import Engine
from tests.serving.tiny_models import prompts_of, round_like_the_kernels, shortfall, stock, tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def crowded(model, **options):
    engine = Engine(model, pages=24, page_size=4, max_batch_tokens=40, max_running=5, **options)
    engine.runner.cache.fill_(torch.nan)
    return engine


def sharing_prompts():
    stem, *ends = prompts_of(19, 1, 2, 7, 16, 30, 45, 3)
    return [stem + end for end in ends] + [[5]]


def test_greedy_text_is_stocks_with_a_full_cache():
    model = tiny("Qwen3", "cuda")
    engine = crowded(model)
    prompts = sharing_prompts()
    requests = [engine.add_request(prompt, 20) for prompt in prompts]
    while engine.has_work:
        engine.step()
    assert [request.output for request in requests] == [stock(model, each, 20) for each in prompts]
    assert any(request.preemptions for request in requests)
    assert len(engine.scheduler.blocks.free) == 24


def test_a_seeded_text_does_not_depend_on_its_batch():
    engine = crowded(tiny("Qwen3"), device="cuda")
    engine.warm_up()
    captured = set(engine.runner.graphs)
    prompts = sharing_prompts()
    options = {"max_new_tokens": 20, "temperature": 1.5, "top_k": 50, "top_p": 0.95, "seed": 3}
    together = engine.generate(prompts, **options)
    assert together == [engine.generate([prompt], **options)[0] for prompt in prompts]
    assert together != engine.generate(prompts, **options | {"seed": 4})
    assert set(engine.runner.graphs) == captured


def test_a_callers_default_device_and_autocast_stay_out_of_the_graphs():
    model = tiny("Qwen3", "cuda")
    prompts = sharing_prompts()
    with torch.device("cuda"), torch.autocast("cuda"):
        texts = crowded(model).generate(prompts, 8)
    assert texts == [stock(model, each, 8) for each in prompts]


def test_a_gpu_without_the_kernels_writes_the_same_text(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (7, 0))
    model = tiny("Qwen3", "cuda")
    engine = crowded(model)
    prompts = sharing_prompts()
    assert "plain PyTorch on cuda" in repr(engine)
    assert engine.generate(prompts, 8) == [stock(model, each, 8) for each in prompts]


def test_a_text_may_outgrow_the_narrowest_page_table():
    model = tiny("Qwen3", "cuda", max_position_embeddings=4096)
    engine = Engine(model, pages=600, page_size=4)
    (prompt,) = prompts_of(2044)
    (text,) = engine.generate([prompt], 12)
    assert shortfall(model, prompt, text) < 1e-3
    assert {shape.pages for shape in engine.runner.graphs} == {512, 2048}


@pytest.mark.parametrize("format", [None, "int4"])
def test_in_16_bits_each_token_is_the_best_or_ties_with_it(format):
    model = tiny("Qwen2", "cuda", torch.float16)
    prompts = sharing_prompts()
    texts = crowded(model, quantize=format).generate(prompts, 12)
    if format:
        round_like_the_kernels(model, format)
    assert max(shortfall(model, *pair) for pair in zip(prompts, texts, strict=True)) < 0.05


def test_fp8_logits_are_near_the_cpus():
    """A last bit can change an input's code, so an error of 3e-4 in each sum grows to about 6%."""

    @torch.inference_mode()
    def first_logits(device):
        engine = Engine(tiny("Qwen2"), quantize="fp8", device=device, pages=16)
        for prompt in prompts_of(9, 2, 5, 30, 17, 1, 12, 20):
            engine.add_request(prompt)
        return engine.runner.logits(engine.scheduler.schedule().tokens).cpu()

    expected = first_logits("cpu")
    assert (first_logits("cuda") - expected).norm() < 0.1 * expected.norm()


def test_graphs_outlive_the_workspaces_that_torch_compile_frees():
    """cuBLAS uses its workspace to split a long sum, so the MLP is wide."""
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 8}
    engine = Engine(tiny("Llama", "cuda", torch.float16, **sizes), pages=16)
    prompts = prompts_of(100)
    before = engine.generate(prompts, 8)
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    assert engine.generate(prompts, 8) == before
    engine.generate(prompts_of(3, 5, 40), 8)  # new graphs, and a new workspace in the same pool
    assert engine.generate(prompts, 8) == before
