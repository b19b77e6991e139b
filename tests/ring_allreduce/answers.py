from tests.answers import right, wasteful, wrong

BATCH = "    for request in dist.batch_isend_irecv([send, receive]):\n        request.wait()\n"
START = "    sending = dist.isend(outgoing, (rank + 1) % ranks)\n"
RECEIVE = "    dist.recv(incoming, (rank - 1) % ranks)\n"
WAIT = "    sending.wait()\n"
STEPS = "    for step in range(ranks - 1):\n"
HAND_ON = "swap(chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks])"
CHUNKS = "chunks = flat.tensor_split(ranks)"
PADDED = "flat = torch.nn.functional.pad(flat, (0, -len(flat) % ranks))\n    chunks = flat.view(ranks, -1)"
LAUNCH = "        requests.append(dist.all_reduce(layer.grad, async_op=True))\n"
BACK = "        d_out = layer.backward(d_out)  # also fills layer.grad\n"
WAITS = "    for request in requests:\n        request.wait()\n"
DIVIDE = "        layer.grad /= dist.get_world_size()\n"
SCATTER = "dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))"
GATHER = "dist.all_gather(shards, shard)"
LINE = """    if rank > 0:
        dist.recv(incoming, rank - 1)
        x += incoming
    if rank < ranks - 1:
        dist.send(x, rank + 1)
        dist.recv(x, rank + 1)
    if rank > 0:
        dist.send(x, rank - 1)
"""
FUTURE = "        requests.append(dist.all_reduce(layer.grad, async_op=True).get_future())\n"
IMPORT = {"import torch.distributed": "import torch\nimport torch.distributed"}
FORK = "        side.wait_stream(torch.cuda.current_stream())\n"
ON_THE_SIDE = "        with torch.cuda.stream(side):\n            dist.all_reduce(layer.grad)\n"
JOIN = "    torch.cuda.current_stream().wait_stream(side)\n"
STREAM = IMPORT | {"requests = []": "side = torch.cuda.Stream()"}
FORWARD = "    return x @ whole(shard)"

ANSWERS = {
    "pass_along": [
        right(
            "rank 0 listens first",
            {
                BATCH: "    if rank == 0:\n    "
                + RECEIVE
                + "    dist.send(outgoing, dst=(rank + 1) % ranks)\n    if rank:\n    "
                + RECEIVE
            },
        ),
        right(
            "imported by name",
            {
                "import torch\n": "import torch\nfrom torch.distributed import irecv, send as give\n",
                BATCH: "    r = irecv(incoming, src=(rank - 1) % ranks)\n    give(outgoing, (rank + 1) % ranks)\n    r.wait()\n",
            },
        ),
        wrong(
            "everyone sends first",
            {BATCH: START + WAIT + RECEIVE},
            "Deadlock: rank 0 waits to send to rank 1; rank 1 waits to send to rank 2; rank 2 waits to send to rank 0.",
        ),
        wrong("everyone receives first", {BATCH: RECEIVE + START + WAIT}, "Nobody has sent"),
        wrong("never waited for", {BATCH: START + RECEIVE}, "never waited for"),
        wrong(
            "read too early",
            {
                BATCH: START
                + "    r = dist.irecv(incoming, (rank - 1) % ranks)\n    early = incoming.clone()\n    r.wait()\n"
                + WAIT,
                "return incoming": "return early",
            },
            "has NaN in it",
        ),
        wrong(
            "one buffer for both",
            {"torch.empty_like(outgoing)": "outgoing"},
            "changed before its `wait()`",
        ),
        wrong("no wrap", {"(rank + 1) % ranks": "rank + 1"}, "On rank 2: There is no rank 3"),
        wrong(
            "backwards",
            {"rank + 1": "rank + ranks - 1", "(rank - 1)": "(rank + 1)"},
            "runs backwards",
        ),
        wrong(
            "a rank that leaves",
            {BATCH: "    if rank == 1:\n        return incoming\n" + BATCH},
            "Rank 1 had already returned",
        ),
        wrong(
            "a rank that dies",
            {BATCH: "    if rank == 1:\n        import os; os._exit(3)\n" + BATCH},
            "Rank 1 exited with code 3",
        ),
        wrong(
            "a rank that raises",
            {BATCH: "    1 / (rank - 1)\n" + BATCH},
            "On rank 1: ZeroDivisionError: division by zero. Ranks 0 and 2 were waiting for it.",
        ),
        wrong("an empty batch", {"[send, receive]": "[]"}, "must skip the call"),
        wrong("zeros", {"return incoming": "return incoming * 0"}, "entries are wrong"),
    ],
    "reduce_scatter": [
        right(
            "with a running index",
            {
                STEPS: "    index = rank - 1\n" + STEPS,
                "(rank - step - 1) % ranks": "index",
                "        chunks[(rank - step - 2) % ranks] += incoming": "        index = (index - 1) % ranks\n        chunks[index].add_(incoming)",
            },
        ),
        wrong(
            "the wrong buffer", {"step - 2": "step - 1"}, "the same chunk that your neighbour sent"
        ),
        wrong("replaced", {"+= incoming": "= incoming"}, "and not replace it"),
        wrong("one further on", {"step - 1": "step", "step - 2": "step - 1"}, "shift both indices"),
        wrong("a step short", {"range(ranks - 1)": "range(ranks - 2)"}, "must visit every rank"),
        wrong(
            "the library",
            {STEPS: "    return dist.all_reduce(chunks)\n" + STEPS},
            "the library's all_reduce",
        ),
        wasteful(
            "whole arrays",
            {
                STEPS: "    passing = chunks.clone()\n    for _ in range(ranks - 1):\n        swap(passing.clone(), passing)\n        chunks += passing\n    return\n"
                + STEPS
            },
            "bytes at once",
        ),
    ],
    "all_gather": [
        right(
            "through a buffer",
            {
                HAND_ON: "new = chunks[0].clone()\n        swap(chunks[rank - step], new)\n        chunks[rank - step - 1] = new"
            },
        ),
        wrong(
            "the other half's indices",
            {"step - 1": "step - 2", "(rank - step)": "(rank - step - 1)"},
            "Begin with your own",
        ),
        wrong(
            "added",
            {
                HAND_ON: "new = chunks[0].clone()\n        swap(chunks[rank - step], new)\n        chunks[rank - step - 1] += new"
            },
            "adds nothing",
        ),
        wrong("always my own", {"(rank - step)": "rank"}, "Receive into the same chunk"),
        wrong(
            "a step short", {"range(ranks - 1)": "range(ranks - 2)"}, "Nothing was ever received"
        ),
        wasteful(
            "a step too many", {"range(ranks - 1)": "range(ranks * (ranks > 1))"}, "2 are enough"
        ),
    ],
    "all_reduce": [
        right(
            "padded and copied back",
            {CHUNKS: PADDED, HAND_ON: HAND_ON + "\n    x.view(-1)[:] = flat[: x.numel()]"},
        ),
        wrong("padded and lost", {CHUNKS: PADDED}, "Did you sum a copy?"),
        wrong(
            "one size of buffer",
            {"empty_like(target)": "empty_like(chunks[0])"},
            "Rank 0 sends 12 bytes, and rank 1 receives them into a buffer of 16.",
        ),
        wrong("too few chunks", {"tensor_split": "chunk"}, "`chunk` and `split`"),
        wrong(
            "the remainder dropped",
            {"flat.tensor_split": "flat[: len(flat) // ranks * ranks].tensor_split"},
            "in no chunk",
        ),
        wrong("the library", {CHUNKS: "return dist.all_reduce(x)"}, "the library's all_reduce"),
        wrong(
            "the library, round its functions",
            {CHUNKS: "return dist.group.WORLD.allreduce([x]).wait()"},
            "the library's all_reduce",
        ),
        wasteful(
            "the remainder in the last",
            {
                "tensor_split(ranks)": "tensor_split([len(flat) // ranks * i for i in range(1, ranks)])"
            },
            "as slow as its largest message",
        ),
    ],
    "doubling": [
        right(
            "round a ring",
            {"partner, partner": "(rank + distance) % ranks, (rank - distance) % ranks"},
        ),
        wrong("distances in a row", {"distance *= 2": "distance += 1"}, "no rank in common"),
        wrong("a round short", {"distance < ranks": "2 * distance < ranks"}, "go on until"),
        wrong("replaced", {"x += incoming": "x.copy_(incoming)"}, "to your own sum"),
        wrong("a new tensor", {"x += incoming": "x = x + incoming"}, "Did you sum a copy?"),
        wrong("no partner", {"rank ^ distance": "(rank + distance) % ranks"}, "Deadlock"),
        wasteful(
            "everyone in turn",
            {
                "    distance = 1\n": "    distance, own = 1, x.clone()\n",
                "swap(x,": "swap(own,",
                "*= 2": "+= 1",
            },
            "needs only 2",
        ),
        wasteful(
            "along a line and back",
            {"    distance = 1\n": LINE + "    distance = ranks\n"},
            "a chain of 6 messages",
        ),
    ],
    "fit": [
        right(
            "from the two ends",
            {
                "np.polyfit(sizes, seconds, 1, w=1 / seconds)": "np.median((seconds / sizes)[-6:]), seconds[:4].mean()"
            },
        ),
        wrong("unweighted", {", w=1 / seconds": ""}, "outweighs all the small sizes"),
        wrong("weighted by the time", {"w=1 / seconds": "w=seconds"}, "one over its time"),
        wrong("all the latencies", {"intercept / messages": "intercept"}, "all 6 messages"),
        wrong("half a ring", {"2 * (ranks - 1)": "ranks - 1"}, "goes round twice"),
        wrong(
            "algorithm bandwidth",
            {"messages / ranks / slope": "1 / slope"},
            "the algorithm bandwidth",
        ),
        wrong("whole arrays", {" / ranks / ": " / "}, "only a chunk"),
        wrong(
            "weighted, but from the wrong line",
            {
                "intercept / messages": "intercept / ranks / 1.5 if seconds[0] != seconds[1] else intercept / messages"
            },
            "s. (Case: 2 ranks, noisy",
        ),
        wrong("one number", {"intercept / messages, ": ""}, "two numbers"),
    ],
    "overlap": [
        right(
            "divided first", {LAUNCH: DIVIDE + LAUNCH, "    for layer in layers:\n" + DIVIDE: ""}
        ),
        right(
            "futures, waited for together",
            IMPORT | {LAUNCH: FUTURE, WAITS: "    torch.futures.wait_all(requests)\n"},
        ),
        right(
            "divided in a callback",
            {
                LAUNCH: FUTURE.replace(
                    "future()",
                    "future().then(lambda done: done.value()[0].div_(dist.get_world_size()))",
                ),
                DIVIDE: "        pass\n",
            },
        ),
        right(
            "the library's average, a layer behind",
            {
                LAUNCH: "        requests and requests.pop().wait()\n"
                + LAUNCH.replace("async_op", "dist.ReduceOp.AVG, async_op"),
                DIVIDE: "        pass\n",
            },
        ),
        right("on a side stream", STREAM | {LAUNCH: FORK + ON_THE_SIDE, WAITS: JOIN}),
        right("the device synchronised", IMPORT | {WAITS: "    torch.cuda.synchronize()\n"}),
        right(
            "functional",
            {
                "from torch": "import torch.distributed._functional_collectives as functional\nfrom torch",
                LAUNCH: "        requests.append(functional.all_reduce(layer.grad, 'sum', dist.group.WORLD))\n",
                WAITS: "    for layer, request in zip(reversed(layers), requests):\n        layer.grad = request.wait()\n",
            },
        ),
        wrong(
            "a future never waited for",
            {LAUNCH: FUTURE, WAITS: "", DIVIDE: "        pass\n"},
            "never waited for",
        ),
        wrong(
            "a stream that does not wait",
            STREAM | {LAUNCH: ON_THE_SIDE, WAITS: JOIN},
            "has not waited for the layer's",
        ),
        wrong(
            "a stream never joined",
            STREAM | {LAUNCH: FORK + ON_THE_SIDE, WAITS: ""},
            "never waits for that one",
        ),
        wasteful(
            "a stream joined at once",
            STREAM | {LAUNCH: FORK + ON_THE_SIDE + "    " + JOIN, WAITS: ""},
            "wait after the loop",
        ),
        wasteful(
            "a future waited for at once",
            {LAUNCH: FUTURE + "        requests[-1].wait()\n"},
            "wait after the loop",
        ),
        wasteful(
            "a spin",
            {LAUNCH: LAUNCH + "        while not requests[-1].is_completed():\n            pass\n"},
            "wait after the loop",
        ),
        wrong("divided in flight", {LAUNCH: LAUNCH + DIVIDE}, "changed before its `wait()`"),
        wrong("never waited for", {WAITS: ""}, "never waited for"),
        wrong("the sum", {DIVIDE: "        pass\n"}, "That is the sum"),
        wrong(
            "rank 0 alone",
            {LAUNCH: "        if dist.get_rank() == 0:\n    " + LAUNCH},
            "waits in all_reduce for rank 1",
        ),
        wasteful(
            "waited at once",
            {LAUNCH: "        dist.all_reduce(layer.grad)\n"},
            "wait after the loop",
        ),
        wasteful(
            "started late",
            {LAUNCH: "    for layer in layers:\n" + LAUNCH},
            "before the next layer's",
        ),
    ],
    "sharded": [
        right(
            "into one tensor",
            {
                GATHER: "out = torch.cat(shards)\n    dist.all_gather_into_tensor(out, shard)\n    return out",
                SCATTER: "dist.reduce_scatter_tensor(d_shard, d_whole)",
            },
        ),
        right(
            "storage freed, as FSDP does",
            {
                FORWARD: "    forward.w = whole(shard)\n    out = x @ forward.w\n    forward.w.untyped_storage().resize_(0)\n    return out"
            },
        ),
        wasteful(
            "kept from forward",
            {
                FORWARD: "    global kept\n    kept = whole(shard)\n    return x @ kept",
                "whole(shard).T": "kept.T",
            },
            "After `forward` returns",
        ),
        wasteful(
            "kept, and gathered again",
            {
                FORWARD: "    shard.corner = whole(shard)[:1]\n"
                + FORWARD.replace("whole(shard)", "shard.corner._base")
            },
            "After `forward` returns",
        ),
        wasteful(
            "kept from backward",
            {"whole(shard).T": "vars(backward).setdefault('w', whole(shard)).T"},
            "After `backward` returns",
        ),
        wasteful(
            "kept as a list",
            {
                FORWARD: "    forward.w = whole(shard).tolist()\n    return x @ torch.tensor(forward.w)",
                "whole(shard).T": "torch.tensor(forward.w).T",
            },
            "gathers nothing",
        ),
        wrong(
            "gathered, and read before the wait",
            {
                GATHER: "request = dist.all_gather(shards, shard, async_op=True)\n    early = torch.cat(shards)\n    request.wait()\n    return early"
            },
            "has NaN in it",
        ),
        wrong(
            "my own block",
            {GATHER: "shards = [shard * (r == dist.get_rank()) for r in range(len(shards))]"},
            "Only this rank's block",
        ),
        wrong(
            "my own batch",
            {SCATTER: "d_shard = d_whole.chunk(ranks)[dist.get_rank()]"},
            "batch alone",
        ),
        wrong("the sum", {"d_shard / ranks": "d_shard"}, "should be the average"),
        wrong(
            "the first block",
            {SCATTER: "dist.all_reduce(d_whole)\n    d_shard = d_whole[: len(shard)]"},
            "rank 0's block",
        ),
        wrong(
            "different calls",
            {SCATTER: "dist.barrier() if dist.get_rank() else dist.all_reduce(d_whole)"},
            "Rank 0 calls all_reduce where rank 1 calls barrier",
        ),
        wasteful(
            "an all-reduce",
            {
                SCATTER: "dist.all_reduce(d_whole)\n    d_shard = d_whole.chunk(ranks)[dist.get_rank()]"
            },
            "as much as two",
        ),
        wrong(
            "a tuple", {"list(d_whole.chunk(ranks))": "d_whole.chunk(ranks)"}, "wants `list(...)`"
        ),
    ],
}
