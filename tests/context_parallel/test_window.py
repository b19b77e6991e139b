"""What the project's gold asks for."""

from labs.context_parallel import LAB
from labs.kit import checking
from tests.answers import right
from tools import project_answers

OWN_BLOCK = "        out, lse = attend(q, k, v, mask=own_mask)\n"
WAIT = "        for request in requests:\n            request.wait()\n"


def check_gold_with(edits):
    project = LAB.project("window")
    source = right("edited", edits).source(project_answers.source(LAB, project, "gold"))
    return checking.check_code(LAB, project, source)


def test_well_placed_tiles_do_not_make_up_for_a_transfer_that_is_not_hidden():
    edits = {
        OWN_BLOCK + WAIT: WAIT + OWN_BLOCK,
        # Padding lines the borrowed keys up with the tiles, which saves a few.
        "halo = torch.cat([kv[:0], ": (
            "ctx.padding = -sum(ctx.borrowed.values()) % 4 if tokens % 4 == 0 else 0\n"
            "        halo = torch.cat([kv[: ctx.padding], "
        ),
        "torch.stack(d_halo, 1)": "torch.stack(d_halo, 1)[ctx.padding :]",
    }
    result = check_gold_with(edits)
    assert result.tier == "silver"
    assert result.cost < 1.15  # a near miss, or this would test nothing


def test_a_block_that_is_not_counted_does_not_pass_for_a_hidden_transfer():
    without_a_matmul = (
        "        copies = q.shape[1] // k.shape[1]\n"
        "        keys, values = (x.repeat_interleave(copies, 1) for x in (k, v))\n"
        "        scores = (q[:, None] * keys).sum(-1) * q.shape[2] ** -0.5\n"
        "        scores = scores.masked_fill(~own_mask[..., None], -torch.inf)\n"
        "        out, lse = (scores.softmax(1)[..., None] * values).sum(1), scores.logsumexp(1)\n"
    )
    result = check_gold_with({OWN_BLOCK + WAIT: WAIT + without_a_matmul})
    assert result.tier is None
    assert "Some of the forward pass was not computed" in result.message
