"""The decoding chapter's arithmetic, and what it says its measurements show."""

import numpy as np
import pytest
import torch

from labs.decoding import LAB, costs
from labs.decoding.enumeration import outcomes
from labs.decoding.figures import readings
from labs.decoding.solutions.merge import merge
from labs.decoding.solutions.settle import settle
from labs.decoding.solutions.verify import verify
from labs.kit.measure.records import shipped

RECORD = shipped(LAB.folder, "triton")
BY_PROGRAMS = {int(each.name): each.median for each in RECORD.select("splits")}
BY_QUERIES = {each.settings["queries"]: each.median for each in RECORD.select("queries")}
RACES = [readings.rivals(RECORD, each) for each in RECORD.select("peers", name="paged")]


@pytest.mark.claim(
    "| 24, 24 | 6 s | 12 s | **12 s** |",
    "| 12, 12, 12, 12 | 6 s | 6 s | **6 s** |",
    "| 30, and nine times 2 | 6 s | 15 s | **15 s** |",
)
def test_the_toy_chip():
    launches = [24] * 2, [12] * 4, [30] + [2] * 9
    assert [costs.seconds(sizes, 2, 8) for sizes in launches] == [12, 6, 15]


@pytest.mark.claim(r"\tfrac{6}{30} \times 4 + \tfrac{24}{30} \times 5 = 4.8.")
def test_the_merge_that_is_done_by_hand():
    scores = torch.tensor([[1.0, 2], [4, 3]]) * np.log(2)
    results = scores.softmax(1) @ torch.tensor([6.0, 3])
    assert results.tolist() == pytest.approx([4, 5])
    merged = merge(results[:, None, None], scores.logsumexp(1)[:, None])
    assert merged.item() == pytest.approx(4.8)


@pytest.mark.claim("about as many bytes as two tokens' keys and values")
def test_what_a_split_costs():
    stored_and_loaded = 2 * (128 + 1) * 4
    assert stored_and_loaded == pytest.approx(costs.cache_bytes(2, 1, 128), rel=0.01)


@pytest.mark.claim(r"(512 + 64) \times 61 \times 2 = 70{,}272", "a token would take 4 MB")
def test_deepseeks_cache():
    config = pytest.importorskip("transformers").DeepseekV3Config()
    layers = config.num_hidden_layers
    assert (config.kv_lora_rank + config.qk_rope_head_dim) * layers * 2 == 70_272
    plain = layers * costs.cache_bytes(1, config.num_attention_heads, config.v_head_dim)
    assert plain == pytest.approx(4e6, rel=0.01)


@pytest.mark.claim(
    "| Guessed and kept | 0.3 | 0.3 | 0.1 |", "| Drawn after a rejection | 0 | 0.1 | 0.2 |"
)
def test_the_cat_the_dog_and_the_fox():
    draft = np.array([0.6, 0.3, 0.1])
    target = np.array([0.3, 0.4, 0.3])

    def guess_and_settle(chance):
        guess = chance.pick(draft)
        return guess, settle(guess, draft, target, chance)

    kept = {(0, 0): 0.3, (1, 1): 0.3, (2, 2): 0.1}
    assert outcomes(guess_and_settle) == pytest.approx(kept | {(0, 1): 0.1, (0, 2): 0.2})


@pytest.mark.claim(r"\frac{1 + a + a^2 + \dots + a^n}{1 + nc}")
@pytest.mark.parametrize("count", [0, 1, 4])
def test_the_formula_counts_the_tokens_that_the_rule_gives(count):
    drafts = np.tile([0.6, 0.3, 0.1], (count, 1))
    targets = np.tile([0.3, 0.4, 0.3], (count + 1, 1))

    def tokens(chance):
        return len(verify([chance.pick(row) for row in drafts], drafts, targets, chance))

    mean = sum(length * probability for length, probability in outcomes(tokens).items())
    assert costs.speed_up(0.7, count, 0.1) == pytest.approx(mean / (1 + 0.1 * count))


@pytest.mark.claim("a little over our estimate", "twice the programs take half the time")
def test_few_programs_are_bound_by_their_own_bandwidth():
    assert 30e9 < readings.program_bandwidth(RECORD) < 1.25 * 30e9
    for programs in (16, 32):
        assert BY_PROGRAMS[programs // 2] / BY_PROGRAMS[programs] == pytest.approx(2, rel=0.1)


@pytest.mark.claim("the best time comes later", "more do not help", "about two for each SM")
def test_the_curve_past_its_corner():
    corner = readings.best_bandwidth(RECORD) / readings.program_bandwidth(RECORD)
    assert corner < min(BY_PROGRAMS, key=BY_PROGRAMS.get) < max(BY_PROGRAMS)
    assert min(BY_PROGRAMS, key=BY_PROGRAMS.get) == pytest.approx(2 * 132, rel=0.1)


@pytest.mark.claim("Much of that is a fixed cost")
def test_the_gap_to_the_floor():
    gap = RACES[1]["paged"].median - readings.modelled_seconds(RECORD, 1024)
    assert gap / 3 < RECORD.one("tiny").median < gap


@pytest.mark.claim("**Pages cost very little.**", "It hardly matters where the pages are.")
def test_pages_are_nearly_free():
    assert min(readings.speeds_over_peers(RECORD, "device")) >= 0.9
    layouts = [each.median for each in RECORD.select("pages")]
    assert max(layouts) < 1.05 * min(layouts)


@pytest.mark.claim("about what you counted in exercise 6")
def test_a_gather_triples_the_time():
    assert RACES[-1]["gathered"].median / RACES[-1]["folded"].median == pytest.approx(3, rel=0.15)


@pytest.mark.claim("is slow there on its own")
def test_with_one_sequence_the_gather_is_the_smaller_part():
    assert all(each["folded"].median > each["gathered"].median / 2 for each in RACES[:2])


@pytest.mark.claim("is worst with one sequence", "still far behind with 128 sequences")
def test_the_training_kernel_is_behind_at_every_size():
    short, long, several, many = (each["training"].median / each["paged"].median for each in RACES)
    assert min(short, long) > max(several, many)
    assert many > 2


@pytest.mark.claim("63 sequences of 512 tokens", "With the splits shared out by length")
def test_one_long_sequence_holds_up_an_unsplit_batch():
    unsplit = RECORD.one("uneven", name="unsplit")
    assert unsplit.settings["bytes"] == costs.cache_bytes(65536 + 63 * 512, 8, 128)
    assert unsplit.median > 5 * RECORD.one("uneven", name="paged").median


@pytest.mark.claim("they fit in rows that the tensor cores", "the time grows in step with them")
def test_a_few_queries_are_nearly_free():
    assert BY_QUERIES[4] < 1.05 * BY_QUERIES[1]
    assert BY_QUERIES[16] < 1.2 * BY_QUERIES[1]
    assert BY_QUERIES[128] / BY_QUERIES[64] == pytest.approx(2, rel=0.15)


@pytest.mark.claim("every bar is short for one sequence of 4,096 tokens")
def test_nobody_reaches_the_roof_with_a_short_cache():
    assert max(map(readings.bandwidth, RACES[0].values())) < readings.best_bandwidth(RECORD) / 2
