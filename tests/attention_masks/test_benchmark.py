"""`labs bench attention_masks`: its flags, its rows and its tables."""

import csv
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from labs.attention_masks import LAB, tiles
from labs.attention_masks.bench import flags, tables
from labs.attention_masks.figures import charts
from labs.kit.measure.records import Series, shipped

pytest.importorskip("triton")
RECORD = shipped(LAB.folder, "sweep")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--batch 0", "1 or more"),
        ("--sizes 1024", "pairs of batch and length"),
        ("--sizes 1,64 --batch 2", "one or the other"),
        ("--nheads-q 6", "must divide"),
        ("--headdim 64 300", "up to 256"),
        ("--max-mask-gb lots", "number of GB"),
        ("--dtype int8", "invalid choice"),
        ("--pattern stripes", "invalid choice"),
        ("--causl", "unrecognized"),
    ],
)
def test_bad_flags_are_refused(words, said):
    with pytest.raises(ValueError, match=said):
        flags.parser().parse_args(words.split())


def test_a_size_that_cannot_run_is_a_labelled_row_and_the_rest_go_on(labs, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    options = "--headdim 16 --nheads-q 4 --num-heads-kv 2 --repeats 1 --no-causal --no-backward"
    options += " --max-mask-gb 2000 --pattern window --out out"
    sizes = "1,500000000 1,500000 2,40"
    done = labs("bench", "attention_masks", *options.split(), "--sizes", sizes)
    assert done.returncode == 0, done.stderr
    assert "flash-attn is absent" in done.stdout and "no Triton kernel is timed" in done.stdout
    (table,) = tmp_path.glob("out/*.tsv")
    over, too_large, timed = csv.DictReader(table.read_text().splitlines(), delimiter="\t")
    assert "over the budget" in over["note"] and "out of memory" in too_large["note"]
    assert (timed["batch"], timed["seqlen"], timed["note"]) == ("2", "40", "")
    assert float(timed["masked_ms"]) > 0 and not over["masked_ms"]
    assert len(list(tmp_path.glob("out/*.png"))) == 2


def test_a_run_that_times_nothing_still_reports(labs, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = labs("bench", "attention_masks", "--max-mask-gb", "0")
    assert done.returncode == 0 and "over the budget" in done.stdout, done.stderr


def test_the_columns_follow_their_definitions():
    for row in tables.sweep_rows(RECORD):
        work = 4 * 128 * 28 * row["seqlen"] ** 2 * row["headdim"]
        work *= (0.5 if row["causal"] else 1) * (2.5 if row["pass"] == "backward" else 1)
        assert row["masked_tflops"] == pytest.approx(work / row["masked_ms"] / 1e9)
        assert row["time_ratio"] * row["percent_of_unmasked"] == pytest.approx(100)
        share = row["masked_tflops"] / row["flash_attn_tflops"]
        assert row["percent_of_flash_attn"] == pytest.approx(100 * share)


def test_a_race_is_tabulated_and_drawn(tmp_path):
    about = {"batch": 1, "length": 2048, "dim": 64}
    made_up = [
        Series("peers", name, "", "", [ms / 1e3], about | {"pattern": each, "backward": backward})
        for name, ms in (("ours", 1), ("Flex", 2))
        for each in tiles.PATTERNS
        for backward in (False, True)
    ]
    extras = {"visited": dict.fromkeys(tiles.PATTERNS), "failed": {}, "flash_attn_absent": "x"}
    record = replace(RECORD, series=made_up, extras=extras)
    lines = tables.peers_report(record, tmp_path / "race.json").splitlines()
    assert ["Flex", *["2.000"] * 5] in map(str.split, lines)
    assert "  every peer, backward: geometric mean 2.00×, worst 2.00×" in lines
    assert "padding" in charts.race([record])._repr_html_()


def test_a_row_of_the_race_goes_on_without_a_peer_that_is_wrong(monkeypatch):
    from labs.attention_masks.bench import against_peers
    from labs.flash_attention.bench.contenders import Contender, Problem, sdpa

    def theirs(pattern, flash, full):
        return {"Flex": Contender(sdpa, pattern.dense)}

    monkeypatch.setattr(against_peers, "_theirs", theirs)
    monkeypatch.setattr(against_peers, "_unprepared", lambda pattern: {})
    monkeypatch.setattr(against_peers, "CALLS", 1)
    monkeypatch.setattr(against_peers, "HOST_CALLS", 1)
    monkeypatch.setattr(against_peers, "TILE", 8)
    problem = Problem(1, 16, 1, 1, 16, "float32", device="cpu")
    series, extras = against_peers._row("random", problem, False, nullcontext)
    assert [each.name for each in series] == 4 * ["ours", "SDPA"]  # two passes, two clocks
    assert "off by" in extras["failed"]["Flex on random, dim 16, backward"]


@pytest.mark.parametrize("name", ["documents", "window", "padding"])
def test_a_patterns_rule_and_its_matrix_are_the_same_mask(name):
    import torch

    from labs.attention_masks.bench.patterns import Pattern
    from labs.flash_attention.bench.contenders import Problem, sdpa
    from labs.kernels import attention

    problem = Problem(2, 300, 1, 1, 16, "float32", device="cpu")
    pattern, inputs = Pattern(name, problem), problem.inputs()
    assert 0 < np.mean(pattern.dense.numpy()) < 1
    want = sdpa(*inputs, pattern.dense)
    torch.testing.assert_close(attention(*inputs, pattern.from_rule()), want)
