"""The mask chapter's arithmetic, and what it says its measurements show."""

import numpy as np

from labs.attention_masks import LAB, questions, tiles
from labs.attention_masks.charts import timed_rows
from labs.attention_masks.drawings import kept_and_visited
from labs.kit.measure.operations import operations
from labs.kit.measure.records import shipped
from labs.kit.questions import Draw

RECORD = shipped(LAB.folder, "sweep")
ROWS = timed_rows(RECORD)


def test_the_record_is_of_the_full_grid_beside_flash_attn_4():
    assert len(ROWS) == 40 and "flash-attn-4" in RECORD.versions
    assert {(row["batch"], row["nheads_q"], row["nheads_kv"], row["dtype"]) for row in ROWS} == {
        (128, 28, 4, "float16")
    }
    assert {row["seqlen"] for row in ROWS} == {512, 1024, 1280, 1536, 2048}
    assert all(row["flash_attn_ms"] for row in ROWS)


def test_the_largest_mask():
    size = questions.dense_bytes(Draw()).answer
    assert size == 14 * 2**30 == 8 * (128 * 2048 * 28 * 128 * 2)
    assert round(size / 3e9) == 5


def test_an_all_true_mask_costs_next_to_nothing():
    assert min(row["percent_of_unmasked"] for row in ROWS) > 90
    longest = [row for row in ROWS if row["seqlen"] == 2048]
    assert all(abs(row["percent_of_unmasked"] - 100) < 3 for row in longest)


def test_where_flash_attn_is_ahead_and_behind():
    ranked = sorted(ROWS, key=lambda row: row["percent_of_flash_attn"])
    behind = [row for row in ranked if row["percent_of_flash_attn"] < 100]
    assert ranked[-1]["seqlen"] == 512 and ranked[0]["headdim"] == 64
    assert not any(row["causal"] or row["seqlen"] == 512 for row in behind)


def test_tiles_that_are_counted_by_hand():
    states = tiles.sort_tiles(np.tri(6, dtype=bool), 2, 2)
    assert np.bincount(states.ravel()).tolist() == [3, 3, 3]
    for window, keys in ((256, 384), (16, 256)):
        band = tiles.sort_tiles(tiles.example("window", None, 1024, window), 128, 128)[-1]
        assert 128 * (band != tiles.EMPTY).sum() == keys
    assert all(kept_and_visited(name)[1] < 1 / 5 for name in ("documents", "window"))
    assert kept_and_visited("random")[1] == 1


def test_the_operations_for_each_byte_of_a_mask_of_bools():
    assert operations(1, 128, 1, 64) / 128**2 == 256


def test_the_rows_that_an_infinite_peak_spoils():
    mask = tiles.example("window", None, 2048, 256)
    assert (~mask[:, :64].any(1)).sum() == questions.rows_of_nan(Draw()).answer
