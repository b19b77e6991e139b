from tests.answers import right, wasteful, wrong

TOTAL = 'torch.where(merged_lse == float("-inf"), 0.0, merged_lse)'
MERGED = "share * out + new_share * new_out, merged_lse"
STEP = "out, lse = merge(out, lse, *attend(q, held[0], held[1]))"
WAIT = "        for request in requests:\n            request.wait()\n"
LATE = "range(length - (rank + 1) * chunk, length - rank * chunk)"
BOTH = "[*early, *late]"
EACH_DOCUMENT = "[start + place for place in zigzag(rank, ranks, length)]"
SIDE_BY_SIDE = "torch.cat(incoming.chunk(ranks, dim=0), dim=1)"
COPIES = "max(dist.get_world_size() // k.shape[1], 1)"
PASS_GRADIENTS = "        d_held = pass_along(d_held)\n"

ANSWERS = {
    "merge": [
        right(
            "by a sigmoid",
            {
                MERGED: "out.lerp(new_out, (new_lse - lse).sigmoid().nan_to_num()[..., None]), "
                "merged_lse"
            },
        ),
        wrong("no guard", {TOTAL: "merged_lse"}, "−∞ − (−∞)"),
        wrong(
            "the sums themselves",
            {"torch.logaddexp(lse, new_lse)": "(lse.exp() + new_lse.exp()).log()"},
            "Subtract before `exp`",
        ),
        wrong(
            "the sums themselves, in fp64",
            {
                "torch.logaddexp(lse, new_lse)": "(lse.double().exp() + new_lse.double().exp()).log().float()"
            },
            "Subtract before `exp`",
        ),
        wrong("the guard is returned", {"new_out, merged_lse": "new_out, total"}, "must stay −∞"),
        wrong("the starter's lse", {"torch.logaddexp": "torch.maximum"}, "larger of the two"),
        wrong("base 2", {"logaddexp": "logaddexp2", "exp(": "exp2("}, "is in base 2"),
        wrong("shares in base 2", {"torch.exp(": "torch.exp2("}, "powers of 2"),
        wrong("swapped", {MERGED: "new_share * out + share * new_out, merged_lse"}, "wrong way"),
        wrong("the old lse", {"new_out, merged_lse": "new_out, lse"}, "comes back as it was"),
    ],
    "ring": [
        right(
            "keys and values apart",
            {
                "    for _ in range(ranks - 1):\n        held = pass_along(held)\n": (
                    "    for _ in range(1, ranks):\n"
                    "        k, v = pass_along(k), pass_along(v)\n"
                    "        held = k, v\n"
                )
            },
        ),
        wrong("our own again", {"pass_along(held)": "pass_along(torch.stack([k, v]))"}, "Pass on"),
        wrong("no merge", {STEP: "out, lse = attend(q, *held)"}, "Only the last step's"),
        wrong("a stale lse", {STEP: STEP.replace("out, lse =", "out, _ =")}, "first step's `lse`"),
        wrong("a step too many", {"range(ranks - 1)": "range(ranks)"}, "counted twice"),
        wasteful(
            "a copy for each head",
            {
                "torch.stack([k, v])": "torch.stack([k, v]).repeat_interleave(q.shape[1] // k.shape[1], 2)"
            },
            "may send",
        ),
    ],
    "overlap": [
        right(
            "merged after the wait",
            {f"        {STEP}\n{WAIT}": f"        part = attend(q, *held)\n{WAIT}"}
            | {"held = incoming": "held = incoming\n        out, lse = merge(out, lse, *part)"},
        ),
        wrong(
            "too early", {f"        {STEP}": f"        {STEP.replace('held', 'incoming')}"}, "NaN"
        ),
        wrong(
            "only the loop is mended",
            {f"    {STEP}\n    return": "    return", "    for _ in": f"    {STEP}\n    for _ in"},
            "the last to arrive",
        ),
        wrong("no last step", {f"    {STEP}\n    return": "    return"}, "stops a step early"),
        wasteful(
            "the wait first", {f"        {STEP}\n{WAIT}": f"{WAIT}        {STEP}\n"}, "idle at this"
        ),
    ],
    "hidden": [
        right(
            "solved by hand",
            {
                "(sent / bandwidth) / (flops / peak)": "peak * kv_heads * element_bytes "
                "/ (2 * heads * bandwidth)"
            },
        ),
        wrong("every head", {"2 * kv_heads": "2 * heads"}, "Only the key/value heads"),
        wrong("only keys", {"2 * kv_heads": "kv_heads"}, "That is half"),
        wrong("one product", {"4 * heads": "2 * heads"}, "That is double"),
    ],
    "causal": [
        right(
            "a mask from positions",
            {
                "if source < rank:": "at = torch.arange(len(q))\n"
                "        seen = source * len(q) + at <= rank * len(q) + at[:, None]\n"
                "        if True:",
                "held[1]))": "held[1], mask=seen))",
            },
        ),
        wrong("leaves early", {"range(1, ranks)": "range(1, rank + 1)"}, "needs its partner"),
        wrong("counts upwards", {"(rank - step)": "(rank + step)"}, "wrong shards"),
        wrong("a step short", {"source < rank": "step < rank"}, "misses the keys of rank 0"),
        wrong("no skipping", {"if source < rank": "if True"}, "in its future"),
        wasteful(
            "computed and dropped",
            {"        if source": "        attend(q, *held)\n        if source"},
            "Do not compute what is hidden",
        ),
        wasteful(
            "no ring",
            {
                "    for step in range(1, ranks):\n        held = pass_along(held)\n": (
                    "    everyones = [torch.empty_like(held) for _ in range(ranks)]\n"
                    "    dist.all_gather(everyones, held)\n"
                    "    for step in range(1, ranks):\n"
                    "        held = everyones[rank - step]\n"
                )
            },
            "At its peak",
        ),
    ],
    "striped": [
        right(
            "by the diagonal",
            {
                "key_positions[None, :] <= query_positions[:, None]": "torch.ones(tokens, tokens)"
                ".tril(-1 if source > rank else 0).bool()"
            },
        ),
        wrong("one rank's positions", {"ranks + source": "ranks + rank"}, "diagonal is kept"),
        wrong("a stride of tokens", {"index * ranks": "index * tokens"}, "`ranks` positions apart"),
        wrong("strictly before", {"<=": "<"}, "its own key"),
        wrong(
            "the plain order",
            {"index * ranks + rank": "rank * tokens + index"}
            | {"index * ranks + source": "source * tokens + index"},
            "plain order",
        ),
    ],
    "zigzag": [
        right(
            "to and fro, a tile at a time",
            {
                BOTH: "[p for p in range(length) "
                "if p // 4 % (2 * ranks) in (rank, 2 * ranks - 1 - rank)]"
            },
        ),
        right(
            "a list of tensors",
            {
                "def positions": "import torch\ndef positions",
                BOTH: "[*torch.tensor(early), *torch.tensor(late)]",
            },
        ),
        wrong("one too far", {BOTH: "[*early, *(p + 1 for p in late)]"}, "There is no position"),
        wrong("only the early one", {BOTH: "[*early]"}, "No rank holds"),
        wasteful(
            "the same way twice",
            {LATE: "range((ranks + rank) * chunk, (ranks + rank + 1) * chunk)"},
            "In step",
        ),
        wasteful("stripes", {BOTH: "range(rank, length, ranks)"}, "partly hidden"),
    ],
    "documents": [
        right(
            "a tile at a time", {"in lengths:": "in [8 * ranks] * (sum(lengths) // 8 // ranks):"}
        ),
        wrong("no offset", {"start + place": "place"}, "is dealt 3 times"),
        wrong("only the last", {"held +=": "held ="}, "No rank holds"),
        wrong(
            "whole documents",
            {EACH_DOCUMENT: "list(range(start, start + length)) * (min(start, 1) == rank)"},
            "must be equal",
        ),
        wasteful(
            "each in the plain order",
            {EACH_DOCUMENT: "[start + rank * length // ranks + i for i in range(length // ranks)]"},
            "In step",
        ),
    ],
    "ulysses": [
        right(
            "with lists",
            {
                f"    dist.all_to_all_single(incoming, outgoing)\n    return {SIDE_BY_SIDE}": (
                    "    pieces = [each.clone() for each in incoming.chunk(ranks)]\n"
                    "    dist.all_to_all(pieces, list(outgoing.chunk(ranks)))\n"
                    "    return torch.hstack(pieces)"
                )
            },
        ),
        wrong(
            "a reshape", {SIDE_BY_SIDE: "incoming.reshape(len(x) // ranks, -1, 16)"}, "side by side"
        ),
        wrong(
            "tiled copies",
            {"repeat_interleave(copies, dim=1)": "repeat(1, copies, 1)"},
            "wrong order",
        ),
        wasteful("a copy for each head", {COPIES: "q.shape[1] // k.shape[1]"}, "may send"),
        wasteful(
            "an all-gather, spelt as an all-to-all",
            {
                "    copies = ": (
                    "    ranks = dist.get_world_size()\n"
                    "    seen = (dist.get_rank() + 1) * len(q)\n"
                    "    k, v = (by_heads(x.repeat(1, ranks, 1))[:seen] for x in (k, v))\n"
                    "    return attend(q, k, v, causal=True)[0]\n"
                    "    copies = "
                )
            },
            "only the heads that it will use",
        ),
    ],
    "backward": [
        right(
            "in one message with the keys",
            {
                "        if step > 0:\n            held = pass_along(held)\n": "",
                PASS_GRADIENTS: "        held, d_held = pass_along(torch.stack([held, d_held]))\n",
            },
        ),
        wrong(
            "a hop short",
            {PASS_GRADIENTS: f"        if step < ranks - 1:\n    {PASS_GRADIENTS}"},
            "one hop from home",
        ),
        wrong(
            "a hop too many",
            {PASS_GRADIENTS: PASS_GRADIENTS + PASS_GRADIENTS[4:]},
            "count its hops",
        ),
        wrong("passed after the loop", {PASS_GRADIENTS: PASS_GRADIENTS[4:]}, "only one hop"),
        wrong("written over", {"d_held += ": "d_held = "}, "Add to what arrives"),
        wrong("the last d_q", {"d_q += ": "d_q = "}, "only the last step's"),
    ],
}
