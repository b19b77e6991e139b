"""The judges' reference, and the worked answers, are held to stock transformers."""

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from labs.capstone import harness, layers, reference, run_ranks, small_llama
from labs.capstone.solutions import documents, pack, plug_in, split, weigh
from labs.ring_allreduce.solutions.all_reduce import all_reduce

TOKENS = torch.tensor(np.random.default_rng(0).integers(50, size=(1, 11)))
PIECES = list(TOKENS[0].split([4, 1, 6]))
CLOSE = {"rtol": 0, "atol": 2e-5}


def write(model):
    return model.generate(TOKENS, max_new_tokens=4, do_sample=False)


@torch.no_grad()
@pytest.mark.parametrize("positions", [np.arange(11), np.array([0, 1, 2, 0, 1, 0, 1, 2, 3, 4, 9])])
def test_the_reference_is_the_stock_model(positions):
    stock = harness.build(1)(TOKENS, position_ids=torch.tensor(positions)[None]).logits[0]
    ours = reference.logits(1, TOKENS[0].numpy(), np.tri(11, dtype=bool), positions=positions)
    np.testing.assert_allclose(stock, ours, **CLOSE)


@torch.no_grad()
def test_the_predicted_bytes_are_those_of_the_real_tensors():
    model = harness.build(1)
    _, cache = model(TOKENS, return_dict=False)
    cached = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
    assert weigh.bytes_held(model, 11) == 4 * model.num_parameters() + cached


@torch.no_grad()
def test_the_kernel_writes_the_stock_text():
    stock = harness.build(1)
    ours = harness.build(1)
    plug_in.plug_in(ours)
    assert torch.equal(write(ours), write(stock))


@torch.no_grad()
@pytest.mark.parametrize("cache", ["static", "dynamic"])
@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        (TOKENS, {}),
        (TOKENS[:, :1], {}),
        (TOKENS, {"prefill_chunk_size": 4}),
        (
            TOKENS.repeat(2, 1),
            {"attention_mask": (torch.arange(11) >= torch.tensor([[0], [3]])).long()},
        ),
    ],
    ids=["a prompt", "one token", "in chunks", "padded"],
)
def test_either_cache_gives_the_stock_logits(cache, prompt, options):
    def written(model):
        return harness.generate(model, prompt.numpy(), 3, cache_implementation=cache, **options)

    ours = harness.build(1)
    plug_in.plug_in(ours)
    got = written(ours)
    want = written(harness.build(1))
    np.testing.assert_array_equal(got["tokens"], want["tokens"])
    np.testing.assert_allclose(got["logits"], want["logits"], **CLOSE)


@torch.no_grad()
def test_a_mask_that_looks_ahead_is_obeyed():
    ours = harness.build(1)
    plug_in.plug_in(ours)
    everything = torch.ones(1, 1, 11, 11, dtype=torch.bool)
    want = harness.build(1)(TOKENS, attention_mask=everything).logits
    torch.testing.assert_close(ours(TOKENS, attention_mask=everything).logits, want, **CLOSE)


@pytest.mark.parametrize("answer", [plug_in, documents])
@pytest.mark.parametrize("setting", [{"attention_dropout": 0.1}, {"is_causal": False}])
def test_what_the_kernel_cannot_do_is_refused(answer, setting):
    model = harness.untrained(small_llama.CONFIG | setting, "float32").train()
    answer.plug_in(model)
    with pytest.raises(NotImplementedError, match="no attention dropout"):
        model(TOKENS, documents=None)


def test_a_packed_row_has_the_loss_and_the_gradients_of_its_documents_apart():
    stock = harness.build(1)
    ours = harness.build(1)
    documents.plug_in(ours)
    loss = documents.run(ours, pack.pack(PIECES)).loss
    longer = [each[None] for each in PIECES if len(each) > 1]
    apart = sum(stock(x, labels=x).loss * (x.shape[1] - 1) for x in longer) / (11 - 3)
    (loss + apart).backward()
    torch.testing.assert_close(loss, apart, **CLOSE)
    for got, want in zip(ours.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(got.grad, want.grad, **CLOSE)


def on_each_rank():
    with torch.no_grad():
        model = harness.build(1)
        split.split(model, all_reduce)
        written = write(model)
        documents.plug_in(model)
        return written, documents.run(model, pack.pack(PIECES)).logits


@torch.no_grad()
def test_three_ranks_with_the_ring_and_the_kernel_are_the_stock_model():
    stock = harness.build(1)
    results = run_ranks(on_each_rank, 3)
    apart = torch.cat([stock(each[None]).logits for each in PIECES], 1)
    for written, logits in results:
        assert torch.equal(written, write(stock)) and torch.equal(logits, results[0][1])
        torch.testing.assert_close(logits, apart, **CLOSE)


def test_the_layers_add_a_bias_once_and_will_not_pretend_to_train():
    first = torch.nn.Linear(4, 6)
    second = torch.nn.Linear(6, 4)
    x = torch.randn(3, 4)

    def work():
        columns = layers.Columns(first)
        rows = layers.Rows(second, torch.distributed.all_reduce)
        with pytest.raises(RuntimeError, match="no backward pass"):
            columns(x.clone().requires_grad_())
        return rows(columns(x)).detach()

    for y in run_ranks(work, 2):
        torch.testing.assert_close(y, second(first(x)))
