from tests.answers import right, wasteful, wrong

ENDS = "torch.searchsorted(in_order, numbers, right=True)"
UNSORT = "    results = results[order.argsort()]\n"
SUM = "(results.view(tokens, top_k, -1) * gates[:, :, None]).sum(1)"
CHOOSE = "gates, chosen = logits.softmax(-1).topk(top_k)"
GRID = 'triton.cdiv(len(x), tile["BLOCK_M"]) + experts - 1'
COUNTS = "    dist.all_to_all_single(arriving, counts)\n"
LEAST_BUSY = "min(with_room, key=lambda held: sum(loads[each] for each in held))"

ANSWERS = {
    "active": [
        right(
            "by subtraction",
            {"router + (top_k + shared) * one_expert": "total - (experts - top_k) * one_expert"},
        ),
        wrong("no router", {"router = experts * width": "router = 0"}, "a row of `width` weights"),
        wrong(
            "only the chosen rows of the router",
            {"active = router": "active = top_k * width"},
            "must score all",
        ),
        wrong("all active", {"(top_k + shared)": "(experts + shared)"}, "That is the total"),
        wrong("one number", {"return total, active": "return total"}, "two numbers"),
    ],
    "route": [
        right(
            "choose first, in no order",
            {
                CHOOSE: "chosen = logits.argsort(-1)[:, -top_k:]\n    gates = (logits - logits.amax(-1, keepdim=True)).exp()\n    gates = (gates / gates.sum(-1, keepdim=True)).gather(1, chosen)"
            },
        ),
        wrong("never renormalised", {"if renormalise": "if False"}, "are not renormalised"),
        wrong(
            "over the tokens",
            {
                "softmax(-1).topk(top_k)": "topk(top_k)\n    gates = logits.softmax(0).gather(1, chosen)"
            },
            "runs over the tokens",
        ),
        wrong("detached", {"return gates,": "return gates.detach(),"}, "have no gradient"),
        wrong(
            "a detached sum", {"keepdim=True)": "keepdim=True).detach()"}, "their gradient is not"
        ),
        wrong(
            "overflow",
            {
                CHOOSE: "chosen = logits.topk(top_k).indices\n    gates = (logits.exp() / logits.exp().sum(-1, keepdim=True)).gather(1, chosen)"
            },
            "overflows",
        ),
        wrong(
            "one shift for every token",
            {
                "logits.softmax(-1)": "(lambda e: e / e.sum(-1, keepdim=True))((logits - logits.max()).exp())"
            },
            "each token's own largest",
        ),
        wrong(
            "swapped", {"return gates, chosen": "return chosen, gates"}, "Return the gates first"
        ),
    ],
    "sort": [
        right(
            "one-hot counts and index_add",
            {
                ENDS: "torch.nn.functional.one_hot(in_order, experts).sum(0).cumsum(0)",
                UNSORT: "",
                SUM: "torch.zeros_like(x).index_add(0, order // top_k, results * gates.flatten()[order, None])",
            },
        ),
        right(
            "scatter_add and assignment",
            {
                ENDS: "torch.zeros_like(numbers).scatter_add(0, in_order, torch.ones_like(order)).cumsum(0)",
                "x[order // top_k]": "x.repeat_interleave(top_k, 0)[order]",
                UNSORT: "    results[order] = results.clone()\n",
            },
        ),
        wrong("never unsorted", {UNSORT: ""}, "still in order of expert"),
        wrong("sorted twice", {"order.argsort()": "order"}, "a second time"),
        wrong("starts for ends", {"right=True": "right=False"}, "one past each expert's last row"),
        wrong(
            "the wrong token",
            {"order // top_k": "order % tokens"},
            "rows are not those of the tokens",
        ),
        wrong(
            "added through a repeated index",
            {
                UNSORT: "    y = torch.zeros_like(x)\n    y[order // top_k] += results * gates.flatten()[order, None]\n    return y\n"
            },
            "only one of its results",
        ),
        wrong("int64 ends", {"ends.int()": "ends"}, "should be int32"),
        wasteful(
            "a mask for each expert",
            {"x[order // top_k]": "x[order // top_k][in_order >= 0]"},
            "a boolean index",
        ),
        right("a fill through a mask", {"    rows =": "    ends[ends < 0] = 0\n    rows ="}),
        wasteful(
            "an assignment through a mask",
            {UNSORT: UNSORT + "    results[in_order >= 0] = results.clone()\n"},
            "a boolean index",
        ),
        wasteful(
            "one_hot left to find its classes",
            {
                "searchsorted(in_order,": "searchsorted(torch.nn.functional.one_hot(in_order, -1).argmax(1),"
            },
            "the host would wait",
        ),
        wasteful(
            "split at the ends",
            {
                "run_experts(rows, ends.int())": "run_experts(torch.cat(rows.tensor_split(ends[:-1])), ends.int())"
            },
            "for tensor_split",
        ),
        wasteful(
            "counted in Python",
            {
                ENDS: "torch.tensor([sum(e <= n for e in in_order.tolist()) for n in range(experts)])"
            },
            "for tolist",
        ),
        wasteful(
            "counted on the CPU",
            {ENDS: 'in_order.to("cpu").bincount(minlength=experts).cumsum(0).to(x.device)'},
            "from the GPU to the CPU",
        ),
        wrong("numbers left on the CPU", {", device=x.device": ""}, "On a GPU this would fail"),
        wasteful(
            "a branch on a value",
            {"    rows =": "    assert ends[-1] == len(order)\n    rows ="},
            "the host would wait",
        ),
        wasteful(
            "every expert on every token",
            {
                "x[order // top_k]": "x.repeat(experts, 1)",
                ENDS: "(numbers + 1) * tokens",
                UNSORT: "    results = results[(chosen * tokens + torch.arange(tokens, device=x.device)[:, None]).flatten()]\n",
            },
            "One call with a row for each",
        ),
    ],
    "capacity": [
        right(
            "by sorting",
            {
                "(asks.cumsum(0) * asks).sum(1)": "queue.argsort(stable=True).argsort() - (asks.sum(0).cumsum(0) - asks.sum(0))[queue] + 1"
            },
        ),
        wrong(
            "token by token",
            {
                "chosen.T.flatten()": "chosen.flatten()",
                "view(top_k, tokens).T": "view(tokens, top_k)",
            },
            "token by token",
        ),
        wrong("one too few", {"<=": "<"}, "keeps at most 1"),
        wrong(
            "one queue for all",
            {"(asks.cumsum(0) * asks)": "asks.cumsum(0)"},
            "queue, so it should be kept",
        ),
        wrong("places, not verdicts", {"(place <= capacity)": "place"}, "True or False"),
    ],
    "balance": [
        right(
            "by bincount",
            {
                "F.one_hot(chosen.flatten(), experts).float().mean(0)": "chosen.flatten().bincount(minlength=experts) / chosen.numel()",
                "(load * probabilities.mean(0)).sum()": "(probabilities @ load).mean()",
            },
        ),
        wrong(
            "shares of the tokens",
            {"return experts": "return top_k * experts"},
            "The loads add up to 2",
        ),
        wrong("no scale", {"return experts * ": "return "}, "Multiply by the number of experts"),
        wrong(
            "detached",
            {"probabilities.mean(0)": "probabilities.detach().mean(0)"},
            "has no gradient",
        ),
        wrong(
            "only the chosen probabilities",
            {
                "probabilities.mean(0)": "(probabilities * F.one_hot(chosen, experts).sum(1)).mean(0)"
            },
            "over all the tokens",
        ),
        wrong("summed", {"probabilities.mean(0)": "probabilities.sum(0)"}, "mean over the tokens"),
    ],
    "grouped": [
        right(
            "a table made on the device",
            {
                "x_ptr, w_ptr, ends_ptr,": "x_ptr, w_ptr, ends_ptr, owners_ptr, tops_ptr,",
                "find_tile(tl.program_id(1), starts, ends, BLOCK_M)": "tl.load(owners_ptr + tl.program_id(1)), tl.load(tops_ptr + tl.program_id(1))",
                "    kernel[grid](x, weights, ends,": "    counts = ends.diff(prepend=ends.new_zeros(1))\n    each = (counts + tile['BLOCK_M'] - 1) // tile['BLOCK_M']\n    numbers = torch.arange(tiles, device=x.device)\n    owners = torch.searchsorted(each.cumsum(0), numbers, right=True)\n    shifts = ends - counts - (each.cumsum(0) - each) * tile['BLOCK_M']\n    tops = numbers * tile['BLOCK_M'] + shifts[owners.clamp(max=experts - 1)]\n    kernel[grid](x, weights, ends, owners, tops,",
            },
        ),
        wrong("too few programs", {" + experts - 1": ""}, "need 5 tiles, and your grid has 3"),
        wrong(
            "whole tiles only",
            {"tl.cdiv(ends - starts, BLOCK_M)": "(ends - starts) // BLOCK_M"},
            "is never written",
        ),
        wrong(
            "a spare tile for every other expert",
            {" + experts - 1": " + (experts + 1) // 2 + 1"},
            "need 10 tiles, and your grid has 8",
        ),
        wrong(
            "a height written in",
            {"tl.cdiv(ends - starts, BLOCK_M)": "tl.cdiv(ends - starts, 16)"},
            "in tiles of 32",
        ),
        wrong("one expert's weights", {"expert.to(tl.int64) * k * n": "0"}, "gets 0's weights"),
        wasteful(
            "the host counts the tiles",
            {
                GRID: "sum(triton.cdiv(n, tile['BLOCK_M']) for n in ends.diff(prepend=ends.new_zeros(1)).tolist())"
            },
            "the host would wait",
        ),
        wasteful(
            "the ends copied to the host",
            {GRID: GRID + '\n    on_host = ends.to("cpu")'},
            "from the GPU to the CPU",
        ),
        wasteful("a whole grid for each expert", {") + experts - 1": ") * experts"}, "are enough"),
    ],
    "touched": [
        right(
            "token by token",
            {
                "    return experts * (1 - missed_by_all)": "    touched = 0\n    for _ in range(tokens):\n        touched += top_k * (experts - touched) / experts\n    return touched"
            },
        ),
        wrong("all of them", {" * (1 - missed_by_all)": ""}, "That is every expert"),
        wrong("the others", {"(1 - missed_by_all)": "missed_by_all"}, "no token chooses"),
        wrong(
            "with replacement",
            {"(1 - top_k / experts) ** tokens": "(1 - 1 / experts) ** (top_k * tokens)"},
            "the same expert twice",
        ),
    ],
    "critical": [
        right(
            "as two times",
            {
                "rows_for_each_expert * experts / top_k": "(experts * weight_bytes / bandwidth) / (2 * top_k / peak)"
            },
        ),
        wrong("dense", {" * experts / top_k": ""}, "needed by each expert"),
        wrong("upside down", {"experts / top_k": "top_k / experts"}, "more tokens, and not fewer"),
        wrong("always 16 bits", {"weight_bytes / 2 * ": ""}, "Smaller weights"),
    ],
    "exchange": [
        right(
            "an all-gather of the counts",
            {
                COUNTS: "    table = [torch.empty_like(counts) for _ in counts]\n    dist.all_gather(table, counts)\n    arriving = torch.stack(table)[:, dist.get_rank()]\n"
            },
        ),
        wrong("no counts", {COUNTS: "    arriving = counts\n"}, "is what that one must receive"),
        wrong(
            "no Function",
            {"Exchange.apply(rows, ": "all_to_all(rows.detach(), "},
            "no gradient comes back",
        ),
        wrong(
            "the gradient stays",
            {"all_to_all(d_arrived, ctx.receive, ctx.send)": "d_arrived"},
            "keeps the gradients",
        ),
        wrong(
            "the same sizes back",
            {"ctx.receive, ctx.send)": "ctx.send, ctx.receive)"},
            "must add up to",
        ),
        wasteful(
            "padded",
            {
                "    return Exchange.apply(rows, counts.tolist(), arriving.tolist())": "    n = len(counts)\n    padded = torch.cat([torch.nn.functional.pad(each, (0, 0, 0, 9 - len(each))) for each in rows.split(counts.tolist())])\n    pieces = Exchange.apply(padded, [9] * n, [9] * n).chunk(n)\n    return torch.cat([each[:size] for each, size in zip(pieces, arriving)])"
            },
            "The rows that must move",
        ),
    ],
    "layer": [
        right(
            "labels go with the rows",
            {
                "labels.repeat_interleave(arriving.flatten()).argsort()": "Exchange.apply(chosen.flatten()[order, None], send, receive)[:, 0].argsort(stable=True)",
                "results[regroup.argsort()]": "torch.empty_like(results).index_copy(0, regroup, results)",
            },
        ),
        wrong("not regrouped", {"rows[regroup]": "rows"}, "in order of sender"),
        wrong("always renormalised", {"if renormalise": "if True"}, "and at the gates"),
        wrong("regrouped twice", {"regroup.argsort()": "regroup"}, "look at what follows"),
        wrong(
            "a router that cannot learn",
            {"gates[:, :, None]": "gates.detach()[:, :, None]"},
            "None reaches `router`",
        ),
        wrong(
            "an idle rank returns early",
            {
                "    results = Exchange.apply(results,": "    results = results if len(results) else results.detach()\n    results = Exchange.apply(results,"
            },
            "Deadlock",
        ),
        wasteful(
            "a loop of its own",
            {
                "    ranks = dist": "    grouped_matmul = lambda x, w, ends: torch.cat([a @ b for a, b in zip(x.tensor_split(ends[:-1].tolist()), w)])\n    ranks = dist"
            },
            "is never called",
        ),
    ],
    "placement": [
        right("ties go to the last rank", {"min(with_room,": "min(with_room[::-1],"}),
        right(
            "and then the best swap",
            {
                "    return placed": "    def busiest(placed):\n        return max(sum(loads[e] for e in held) for held in placed)\n    swaps = [[[b if e == a else a if e == b else e for e in held] for held in placed] for a in range(len(loads)) for b in range(a + 1)]\n    return min(swaps, key=busiest)"
            },
        ),
        right("as a tensor", {"return placed": "import torch\n    return torch.tensor(placed)"}),
        wrong("no limit on room", {" if len(held) < slots": ""}, "takes as much memory"),
        wrong(
            "loads for numbers",
            {".append(expert)": ".append(loads.index(loads[expert]))"},
            "times, and not once",
        ),
        wasteful(
            "dealt like cards", {LEAST_BUSY: "min(with_room, key=len)"}, "the greedy rule's has"
        ),
    ],
}
