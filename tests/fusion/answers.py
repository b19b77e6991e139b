from tests.answers import right, wasteful, wrong

EAGER_NORM = "    out = torch.empty_like(x)\n"
ALONG = "tl.sum(d_normed * normed, 0) / width"
PARTIAL = "    tl.store(partials_ptr + program * width + cols, d_weight, inside)\n"
REMAKE = "    tl.store(hidden_ptr + offsets, silu * up, inside)\n"
HALVES = """    a = tl.load(x_ptr + first, inside)
    b = tl.load(x_ptr + first + HALF, inside)
    tl.store(out_ptr + first, a * cos - b * sin, inside)
    tl.store(out_ptr + first + HALF, a * sin + b * cos, inside)
"""
ONE_HOT = " - tl.where(cols == label, 1.0, 0.0)"
LAST_STORE = "tl.where(counts, gradient, 0.0), cols < vocabulary)\n"
MEND = "    tl.store(row_ptr + label, tl.exp(labels_logit - lse) - 1, counts)\n"
CHUNK = """        logits = x[rows] @ weight.T
        loss += cross_entropy_(logits, labels[rows]).sum()
        d_x[rows] = logits @ weight
        d_weight.addmm_(logits.T, x[rows])
"""
SCALE = "    hidden = hidden * (limit / torch.where(largest > limit, largest, limit))\n"
SIZE = "(mean_squares.sum() / is_real.sum()).sqrt()"
WARM_UP = "    train(weight, static_x, static_y, static_lr)  # the warm-up, which changes nothing\n"
SIDE_STREAM = """    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            train(weight.clone(), static_x, static_y, static_lr)
    torch.cuda.current_stream().wait_stream(side)
    torch.cuda.synchronize()
"""

ANSWERS = {
    "row_norm": [
        right(
            "a column, and a division",
            {
                "cols = tl.arange(0, BLOCK)": "cols = tl.arange(0, BLOCK)[:, None]",
                "tl.sum(x * x, 0) / width": "tl.sum(x * (x / width))",
                "tl.rsqrt(mean_square + eps)": "tl.sqrt(eps + mean_square)",
                "(x * rstd * weight)": "((x / rstd).to(tl.float16) * weight)",
            },
        ),
        wrong("squares in fp16", {".to(tl.float32)": ""}, "overflowed"),
        wrong("divides by the block", {"/ width": "/ BLOCK"}, "divided by `BLOCK`"),
        wrong("no root", {"tl.rsqrt(": "1 / ("}, "not by its root"),
        wrong("an eps of its own", {"+ eps": "+ 1e-5"}, "entries are wrong"),
        wrong("a sum", {" / width": ""}, "not their mean"),
        wrong("no eps", {" + eps": ""}, "`eps` is left out"),
        wasteful(
            "PyTorch does the reduction",
            {
                "out_ptr, width": "out_ptr, rstd_ptr, width",
                "tl.rsqrt(mean_square + eps)": "tl.load(rstd_ptr + row)",
                "weight, out, width": "weight, out, (x.float().pow(2).mean(1) + eps).rsqrt(), width",
            },
            "the budget is 2",
        ),
        wrong(
            "the library",
            {
                EAGER_NORM: "    return torch.nn.functional.rms_norm(x, (width,), weight, eps)\n"
                + EAGER_NORM
            },
            "No kernel of yours",
        ),
    ],
    "residual": [
        right(
            "adds in fp32, into one allocation",
            {
                "stream = x + residual": "stream = x.to(tl.float32) + residual.to(tl.float32)",
                "    out = torch.empty_like(x)\n    stream = torch.empty_like(x)\n": "    out, stream = x.new_empty(2, tokens, width)\n",
            },
        ),
        wrong(
            "the sum is lost",
            {"    tl.store(stream_ptr + offsets, stream, inside)\n": ""},
            "all NaN",
        ),
        wrong("squares in fp16", {"stream.to(tl.float32)": "stream"}, "overflowed"),
        wrong("an eps of its own", {"+ eps": "+ 1e-5"}, "entries are wrong"),
        wrong("normalises x", {"wide = stream": "wide = x"}, "norm of `x` alone"),
        wrong("no eps", {" + eps": ""}, "`eps` is left out"),
        wrong(
            "in place", {"stream = torch.empty_like(x)": "stream = residual"}, "changes `residual`"
        ),
        wasteful(
            "still adds in PyTorch too",
            {"stream = torch.empty_like(x)": "stream = x + residual"},
            "3.0 in `add`",
        ),
    ],
    "norm_backward": [
        right(
            "atomics, and the formula in x",
            {
                f"along = {ALONG}": "x = normed / rstd\n        along = rstd * rstd * rstd * tl.sum(d_normed * x) / width",
                "rstd * (d_normed - along * normed)": "rstd * d_normed - along * x",
                PARTIAL: "    tl.atomic_add(partials_ptr + cols, d_weight, inside)\n",
                "torch.empty(programs,": "torch.zeros(1,",
            },
        ),
        wrong("a sum for a mean", {" / width": ""}, "has a mean"),
        wrong("forgets the weight", {"d_normed * normed": "d_out * normed"}, "needs `d_normed`"),
        wrong("the weight twice", {"+= d_out": "+= d_normed"}, "needs `d_out`"),
        wrong("the last row", {"d_weight +=": "d_weight ="}, "last row"),
        wrong("all in one place", {"program * width + cols": "cols"}, "race"),
        wasteful(
            "a partial sum for each token",
            {"    programs =": "    rows = 1\n    programs ="},
            "the budget is 4.5",
        ),
        wasteful(
            "one program",
            {"    programs =": "    rows = tokens\n    programs ="},
            "too few programs",
        ),
    ],
    "swiglu": [
        right(
            "in place, with the slope written another way",
            {
                "sigmoid + silu * (1 - sigmoid)": "(1 + gate / (1 + tl.exp(gate))) * sigmoid",
                "d_gate = torch.empty_like(gate)": "d_gate = gate.detach()",
                "d_up = torch.empty_like(up)\n        hidden = torch.empty_like(gate)": "d_up = up.detach()\n        hidden = d_hidden",
            },
        ),
        wrong("half the product rule", {" + silu * (1 - sigmoid)": ""}, "second term"),
        wrong("no SiLU in d_up", {"d_hidden * silu": "d_hidden * gate"}, "needs `silu(gate)`"),
        wrong("never remade", {REMAKE: ""}, "all NaN"),
        wasteful(
            "kept on ctx",
            {"        return hidden @": "        ctx.hidden = hidden\n        return hidden @"},
            "3 times the bytes",
        ),
        wasteful(
            "runs the forward kernel again",
            {
                REMAKE: "",
                "        return d_gate": "        forward_kernel[grid](gate, up, hidden, gate.numel())\n        return d_gate",
            },
            "11 passes",
        ),
    ],
    "rope": [
        right(
            "whole heads, split in registers",
            {
                HALVES: """    whole = (token * heads + head) * 2 * HALF + tl.arange(0, 2 * HALF)[None, :]
    x = tl.reshape(tl.load(x_ptr + whole, inside), (HEADS, 2, HALF))
    a, b = tl.split(tl.permute(x, (0, 2, 1)))
    turned = tl.permute(tl.join(a * cos - b * sin, b * cos + a * sin), (0, 2, 1))
    tl.store(out_ptr + whole, tl.reshape(turned, (HEADS, 2 * HALF)), inside)
""",
                "ctx.save_for_backward(cos, sin)": "ctx.angles = cos, sin.neg()",
                "cos, sin = ctx.saved_tensors": "pass",
                "d_out, cos, -sin": "d_out, *ctx.angles",
            },
        ),
        wrong(
            "the signs swapped",
            {"a * cos - b * sin": "a * cos + b * sin", "a * sin + b * cos": "b * cos - a * sin"},
            "the other way",
        ),
        wrong(
            "a is overwritten",
            {
                "    tl.store(out_ptr + first, a * cos - b * sin,": "    a = a * cos - b * sin\n    tl.store(out_ptr + first, a,"
            },
            "the new `a`",
        ),
        wrong("the same way back", {"-sin": "sin"}, "rotated back"),
        wasteful(
            "saves x",
            {"backward(cos, sin)": "backward(cos, sin, x)", "cos, sin = ctx": "cos, sin, _ = ctx"},
            "only the angles",
        ),
        wasteful(
            "the backward pass in PyTorch",
            {
                "        return rotate(d_out, cos, -sin),": "        a, b = d_out.chunk(2, -1)\n        c, s = cos[:, None], sin[:, None]\n        return torch.cat([a * c + b * s, b * c - a * s], -1),"
            },
            "the budget is 4.2",
        ),
    ],
    "loss_in_place": [
        wrong(
            "a maximum over undefined lanes",
            {
                ', other=float("-inf"))': ")",
                "tl.exp(logits - new_max)": "tl.where(cols < vocabulary, tl.exp(logits - new_max), 0.0)",
            },
            "`other`",
        ),
        right(
            "mends the label's entry after a barrier",
            {
                "tl.exp(logits - lse)" + ONE_HOT: "tl.exp(logits - row_max) / normaliser",
                LAST_STORE: LAST_STORE + "    tl.debug_barrier()\n" + MEND,
            },
        ),
        wrong(
            "mends it with no barrier",
            {ONE_HOT: "", LAST_STORE: LAST_STORE + MEND},
            "another of its threads",
        ),
        wrong("the softmax", {ONE_HOT: ""}, "softmax alone"),
        wrong(
            "ignored rows learn", {"tl.where(counts, gradient, 0.0)": "gradient"}, "gradient of 0"
        ),
        wrong(
            "ignored rows are skipped",
            {LAST_STORE: "gradient, (cols < vocabulary) & counts)\n"},
            "keeps its logits",
        ),
        wrong(
            "the label in every block",
            {"cols == label": "cols - start == label"},
            "place in the block",
        ),
        wasteful(
            "works on a copy in fp32",
            {
                "    kernel[(tokens,)](logits,": "    wide = logits.float()\n    kernel[(tokens,)](wide,",
                "    return losses": "    logits.copy_(wide)\n    return losses",
            },
            "the budget is 3",
        ),
    ],
    "loss_in_chunks": [
        right(
            "autograd on each chunk",
            {
                CHUNK: """        leaves = x[rows].detach().requires_grad_(), weight.detach().requires_grad_()
        part = torch.nn.functional.cross_entropy(leaves[0] @ leaves[1].T, labels[rows], reduction="sum")
        d_x[rows], more = torch.autograd.grad(part, leaves)
        d_weight += more
        loss += part.item()
"""
            },
        ),
        wrong(
            "overwrites d_weight",
            {"d_weight.addmm_(logits.T, x[rows])": "d_weight = logits.T @ x[rows]"},
            "only the last chunk",
        ),
        wrong("counts every token", {"(labels != -100).sum()": "len(labels)"}, "by all the tokens"),
        wrong(
            "a mean of means",
            {
                "labels[rows]).sum()": "labels[rows]).sum() / (labels[rows] != -100).sum()",
                "loss / count": "loss / -(-len(x) // chunk)",
            },
            "mean of the chunks' means",
        ),
        wrong(
            "whole chunks only",
            {"len(x), chunk)": "len(x) - chunk + 1, chunk)"},
            "leaves out the last chunk",
        ),
        wasteful(
            "keeps every chunk",
            {
                "    for top": "    kept = []\n    for top",
                "        d_x[rows]": "        kept.append(logits)\n        d_x[rows]",
            },
            "peak memory",
        ),
        wasteful(
            "a token at a time",
            {"    for top": "    chunk = 1\n    for top"},
            "GEMMs for 16 chunks",
        ),
    ],
    "graph_breaks": [
        right(
            "a clamp, and a product with the mask",
            {
                SCALE: "    hidden = hidden / (largest / limit).clamp(min=1)\n",
                SIZE: "torch.linalg.vector_norm(hidden * is_real[:, None]) / (is_real.sum() * hidden.shape[1]) ** 0.5",
            },
        ),
        wrong(
            "always scales",
            {SCALE: "    hidden = hidden * limit / largest\n"},
            "even when it is under",
        ),
        wrong("no abs", {".abs()": ""}, "further from 0"),
        wrong(
            "the padding may be over the limit",
            {"hidden.abs()": "(hidden * is_real[:, None]).abs()"},
            "further from 0",
        ),
        wrong("scales last", {SCALE: "", "    return": SCALE + "    return"}, "taken before"),
        wrong("no root", {".sqrt()": ""}, "Take its root"),
        wrong("counts the padding", {"is_real.sum()": "len(is_real)"}, "not out of the count"),
        wasteful(
            "indexes by the mask",
            {SIZE: "hidden[is_real].square().mean().sqrt()"},
            "shape of a result",
        ),
        wasteful(
            "never compiled",
            {
                "def activation": "@torch.compiler.disable\ndef _activation",
                "    return hidden, size\n": "    return hidden, size\n\n\ndef activation(*inputs):\n    return _activation(*inputs)\n",
            },
            "Dynamo says",
        ),
    ],
    "cuda_graph": [
        right(
            "a side stream, autograd, and tensors from the host",
            {
                WARM_UP: SIDE_STREAM,
                "weight.new_zeros(())": "torch.tensor(1.0).to(weight.device)",
                "    error = x @ weight - y\n    gradient = x.T @ error * (2 / error.numel())\n": "    leaf = weight.detach().requires_grad_()\n    error = x @ leaf - y\n    (gradient,) = torch.autograd.grad(error.square().mean(), leaf)\n",
                "static_x.copy_(x)": "static_x[:] = x",
                "static_lr.fill_(lr)": "static_lr.copy_(torch.tensor(lr))",
                "static_loss.clone()": "static_loss.detach() + 0",
            },
        ),
        right(
            "a memory pool, and `type_as`",
            {
                "graph(graph)": "graph(graph, pool=torch.cuda.graph_pool_handle())",
                "weight.new_zeros(())": "torch.zeros(1).type_as(weight)",
            },
        ),
        wrong("rebinds the weight", {"weight.sub_(": "weight = weight - ("}, "Nothing writes"),
        wrong(
            "the rate is an integer",
            {"weight.new_zeros(())": "torch.tensor(0, device=weight.device)"},
            "floating-point",
        ),
        wrong("a constant on the host", {"lr * gradient": "lr * gradient * torch.ones(1)"}, "mix"),
        wrong("the batch is on the host", {"weight.new_zeros(tokens": "torch.zeros(tokens"}, "mix"),
        wrong("rebinds y", {"static_y.copy_(y)": "static_y = y"}, "a `y` full of zeros"),
        wrong(
            "the rate is on the host",
            {"weight.new_zeros(())": "torch.zeros(())"},
            "likewise a tensor on the host",
        ),
        wrong(
            "a tensor for alpha", {"lr * gradient": "gradient, alpha=lr"}, "into a Python number"
        ),
        wrong(
            "prints the loss",
            {"    return error.square()": "    print(error)\n    return error.square()"},
            "Reading a tensor",
        ),
        wrong(
            "a constant from the host",
            {"lr * gradient": "lr * gradient * x.new_tensor(1.0)"},
            "copies from the host",
        ),
        wrong("twice the loss", {".mean()": ".mean() * 2"}, "`loss` is wrong: expected"),
        wrong("logs the loss", {".mean()": ".mean().to('cpu')"}, "Copying a tensor to the CPU"),
        wrong("no warm-up", {WARM_UP: ""}, "cuBLAS"),
        wrong("the warm-up trains", {"new_zeros": "new_ones"}, "`make_step` changes `weight`"),
        wrong("no replay", {"        graph.replay()\n": ""}, "only records"),
        wrong("the graph's own loss", {".clone()": ""}, "overwrites it"),
        wasteful(
            "no graph",
            {"        static_x.copy_(x)\n": "        return train(weight, x, y, lr)\n"},
            "replays 0 graphs",
        ),
        wasteful(
            "captures every step",
            {
                "        graph.replay()": "        graph = torch.cuda.CUDAGraph()\n        with torch.cuda.graph(graph):\n            static_loss = train(weight, x, y, lr)\n        graph.replay()"
            },
            "captures a new graph",
        ),
    ],
}
