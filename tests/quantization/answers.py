from tests.answers import right, wasteful, wrong

SUBNORMAL = "    if exponent == 0:\n        return sign * fraction * 2.0 ** (1 - bias)\n"
POWER = "    power = torch.frexp"
MASTER = "    master = weight.float()\n"
KAHAN = """    lost = weight * 0
    for _ in range(steps):
        update = lost - lr * gradient(weight)
        moved = weight + update
        lost = update - (moved - weight)
        weight = moved
    return weight
"""
SKIP = "    if not torch.isfinite(grad).all():\n        return scale / 2\n"
GROUPS = "    groups = weight.view"
GROUP_BY_GROUP = """    parts = weight.split(group, dim=1)
    scales = [part.abs().max(1, keepdim=True).values / 7 + 1e-8 for part in parts]
    codes = [(part / scale).round().clamp(-7, 7) for part, scale in zip(parts, scales)]
    return torch.cat(codes, 1).char(), torch.cat(scales, 1)
"""
FACTORS = "(x_max.clamp(min=1e-5) / weight_max.clamp(min=1e-5)).sqrt()"
STACK = "torch.stack([low, high], dim=2).flatten(1)"
NIBBLES = "tl.interleave(packed & 15, packed >> 4)"
DOT = "acc += tl.dot(x, w.T)"
WIDEN = "(nibbles.to(tl.float16) - 8)"
OUT = "    out = torch.empty"
FP8_DOT = "        acc = tl.dot(x, w.T, acc)\n"
SCALING = "    acc = acc * x_scales * w_scales.T\n"

ANSWERS = {
    "decode": [
        right(
            "in whole gaps",
            {
                SUBNORMAL: "    gaps = mantissa + (exponent > 0) * 2**mantissa_bits\n"
                "    return sign * gaps * 2 ** (max(exponent, 1) - bias - mantissa_bits)\n"
            },
        ),
        wrong("no subnormals", {SUBNORMAL: ""}, "no leading 1"),
        wrong("subnormals halved", {"(1 - bias)": "-bias"}, "power is 1 − bias"),
        wrong("no sign", {"sign * ": ""}, "No value is negative"),
        wrong("signs turned", {"sign * ": "-sign * "}, "wrong way round"),
        wrong("subnormals flushed", {"sign * fraction": "0"}, "still counts"),
        wrong("unsigned subnormals", {"sign * fraction": "fraction"}, "have a sign too"),
        wrong("sign in the exponent", {" & (2**exponent_bits - 1)": ""}, "The bits 1 00 0"),
    ],
    "rounding": [
        right(
            "add and subtract a large number",
            {
                POWER: "    size = x.abs().clamp(2.0**lowest_power, largest).double()\n"
                "    large = 1.5 * 2 ** (size.log2().floor() + 52 - mantissa_bits)\n"
                "    return (x + large - large).clamp(-largest, largest).float()\n" + POWER
            },
        ),
        wrong("truncated", {"torch.round": "torch.trunc"}, "towards 0"),
        wrong("rounded down", {"torch.round": "torch.floor"}, "always rounds down"),
        wrong("an integer gap", {"2.0 **": "2 **"}, "Is the gap 0?"),
        wrong("ties up", {"torch.round(x / gap)": "torch.floor(x / gap + 0.5)"}, "even neighbour"),
        wrong(
            "ties away from 0",
            {"torch.round(x / gap)": "x.sign() * torch.floor(x.abs() / gap + 0.5)"},
            "away from 0",
        ),
        wrong("subnormals too fine", {"min=lowest_power": "min=lowest_power - 1"}, "one lower"),
        wrong("no subnormals", {"power.clamp(min=lowest_power)": "power"}, "stops shrinking"),
        wrong("no limit", {".clamp(-largest, largest)": ""}, "must saturate"),
        wrong("one limit", {"-largest, largest": "max=largest"}, "Negative numbers"),
        wrong("one gap", {"(power - mantissa_bits)": "-mantissa_bits"}, "should become"),
    ],
    "master_weights": [
        right("Kahan's sum", {MASTER: KAHAN}),
        right("the product in bf16", {"gradient(weight).float()": "gradient(weight)"}),
        right("within the page's 2%", {"return weight": "return (1.013 * master).bfloat16()"}),
        wrong("a new master each step", {"master -": "weight.float() -"}, "where it began"),
        wrong("a master in fp16", {".float()": ".half()"}, "entries are wrong"),
        wrong("the model in fp32", {"gradient(weight)": "gradient(master)"}, "runs in bf16"),
        wrong("stale weights", {"        weight = m": "    weight = m"}, "at the first weights"),
        wrong("the master returned", {"return weight": "return master"}, "of torch.bfloat16"),
    ],
    "loss_scaling": [
        right(
            "backward, with the scale in the rate",
            {
                "(grad,) = torch.autograd.grad(loss * scale, weight)": "(scale * loss).backward()\n"
                "    grad = weight.grad",
                "not torch.isfinite(grad).all()": "grad.isinf().any() or grad.isnan().any()",
                "master -= lr * (grad.float() / scale)": "master.add_(grad, alpha=-lr / scale)",
            },
        ),
        wrong("no scaling", {" * scale": "", " / scale": ""}, "too small for fp16"),
        wrong("divided in fp16", {"grad.float() / scale": "grad / scale"}, "too small for fp16"),
        wrong("the rate in fp16", {"lr * (grad.float()": "((lr * grad).float()"}, "`lr` in fp16"),
        wrong("the master rounded", {"master -= ": "master[:] = weight.data - "}, "fp16 weights"),
        wrong("good steps skipped", {"not torch": "torch"}, "skip a good step"),
        wrong("a sum overflows", {"(grad).all()": "(grad.sum())"}, "skip a good step"),
        wrong("a fixed scale", {"* scale": "* 65536", "/ scale": "/ 65536"}, "skip a good step"),
        wrong("never divided", {" / scale": ""}, "times too large"),
        wrong("never skipped", {SKIP: ""}, "ruined it"),
        wrong("NaN missed", {"not torch.isfinite(grad).all()": "grad.isinf().any()"}, "ruined it"),
        wrong("zeroed", {SKIP: "    grad = grad.nan_to_num(0, 0, 0)\n"}, "skip the whole update"),
        wrong("never halved", {"scale / 2": "scale"}, "After an overflow"),
        wrong("not in place", {"master -= ": "master = master - "}, "in place"),
        wrong("a fixed rate", {"-= lr": "-= 1e-4"}, "entries are wrong"),
        wrong(
            "a gradient of 0 taken for an underflow",
            {"(grad).all()": "(grad).all() or not grad.all()"},
            "skip a good step",
        ),
    ],
    "group_scales": [
        right("group by group", {GROUPS: GROUP_BY_GROUP + GROUPS}),
        wrong(
            "by row",
            {"amax(dim=2)": "amax(dim=(1, 2))[:, None].expand(-1, inputs // group)"},
            "Each row has one scale",
        ),
        right("scales in bf16", {"(min=1e-12)": "(min=1e-12).bfloat16()"}),
        right("an epsilon added", {".clamp(min=1e-12)": " + 1e-5"}),
        wrong("a high floor", {"1e-12": "0.01"}, "is below 0.01"),
        wrong("not divided", {" / 7": ""}, "divide its magnitude by 7"),
        wrong("no magnitude", {".abs()": ""}, "ignore negative"),
        wrong("over 8", {"/ 7": "/ 8"}, "divide by 8"),
        wrong("not rounded", {"torch.round": ""}, "Round them first"),
        wrong("left as floats", {".to(torch.int8)": ""}, "of torch.int8"),
        right(
            "an epsilon in the divisor alone",
            {".clamp(min=1e-12)": "", "scales[:, :, None]": "(scales[:, :, None] + 1e-5)"},
        ),
        wrong("a floor of a thousandth", {"1e-12": "1e-3"}, "is below 0.001"),
        wrong(
            "one zero taken for a group of them",
            {"scales.clamp(min=1e-12)": "scales.where(groups.all(2), 1.0)"},
            "got 1.",
        ),
    ],
    "smoothing": [
        right("from x alone", {FACTORS: "(x_max / x_max.median()).clamp(min=1) ** 0.5"}),
        wasteful("all of it moved", {".sqrt()": ""}, "the largest column of weights"),
        wasteful("one factor for all", {FACTORS: "x_max.max().sqrt()"}, "budget is half"),
        wasteful("no calibration", {FACTORS: "gain.abs().sqrt()"}, "largest channel of x"),
        wrong("weights left alone", {"weight * factors": "weight"}, "result has changed"),
        wrong("no floor", {".clamp(min=1e-5)": ""}, "not all finite"),
        wrong(
            "0 / 0, and then a clamp",
            {FACTORS: "(x_max / weight_max).sqrt().clamp(0.1, 100)"},
            "not all finite",
        ),
    ],
    "packing": [
        right(
            "by arithmetic",
            {
                "nibbles[:, 0::2] | (nibbles[:, 1::2] << 4)": "nibbles[:, ::2] + 16 * nibbles[:, 1::2]",
                STACK: "(packed[:, :, None] // torch.tensor([1, 16]) % 16).flatten(1)",
            },
        ),
        wrong(
            "swapped in both",
            {"0::2] | (nibbles[:, 1::2]": "1::2] | (nibbles[:, 0::2]", "low, high": "high, low"},
            "belongs in the low nibble",
        ),
        wrong("end to end", {STACK: "torch.cat([low, high], 1)"}, "should alternate"),
        wrong("offset kept", {"int8) - 8": "int8)"}, "still there"),
        wrong("a signed shift", {"packed >> 4": "packed.char() >> 4"}, "copies the top bit"),
        wrong("a byte each", {"return nibbles[:, 0::2] |": "return nibbles #"}, "have shape"),
        wrong("adds in place", {"(codes + 8)": "codes.add_(8)"}, "`pack` changes the tensor"),
        wrong(
            "shifts in place",
            {"high = packed >> 4": "packed >>= 4\n    high = packed"},
            "`unpack` changes the tensor",
        ),
        wrong("squeezed", {".flatten(1)": ".flatten(1).squeeze()"}, "should have shape [1, 6]"),
    ],
    "int4_matmul": [
        right(
            "two products, scaled afterwards, with the nibbles set into 1024.0",
            {
                DOT: "evens, odds = tl.split(x.reshape(BLOCK_M, GROUP // 2, 2))\n"
                "        low = ((packed & 15).to(tl.uint16) | 0x6400).to(tl.float16, bitcast=True)\n"
                "        high = ((packed >> 4).to(tl.uint16) | 0x6400).to(tl.float16, bitcast=True)\n"
                "        acc += (tl.dot(evens, (low - 1032).T) + tl.dot(odds, (high - 1032).T)) * scales.T"
            },
        ),
        wrong("swapped", {NIBBLES: "tl.interleave(packed >> 4, packed & 15)"}, "is swapped"),
        wrong("subtracted in uint8", {WIDEN: "(nibbles - 8).to(tl.float16)"}, "wrapped round"),
        wrong("an offset of 7", {"- 8)": "- 7)"}, "you subtract 7"),
        wrong("offset last", {WIDEN + " * scales": "nibbles * scales - 8"}, "after scaling"),
        wrong("one scale a row", {" + group, outputs": ", outputs"}, "first scale"),
        wrong("rows of k bytes", {"outputs * (k // 2)": "outputs * k"}, "Out of bounds"),
        wasteful(
            "each byte twice",
            {
                "group * (GROUP // 2) + tl.arange(0, GROUP // 2)[None, :]": "inputs // 2",
                NIBBLES: "(packed >> (inputs % 2 * 4)) & 15",
            },
            "`packed` takes 8,",
        ),
        wasteful("a copy of x", {OUT: "    x = x.clone()\n" + OUT}, "Temporary tensors"),
        wasteful(
            "unpacked by PyTorch",
            {
                OUT: "    packed = torch.stack([packed & 15, packed >> 4], 2)\n" + OUT,
                "outputs * (k // 2) + pairs": "outputs * k + inputs",
                NIBBLES: "packed",
            },
            "written out",
        ),
        wrong("a grid over k", {"cdiv(n, 32)": "cdiv(k, 32)"}, "entries are wrong"),
        wrong(
            "one tall tile",
            {"triton.cdiv(m, 16)": "1", "BLOCK_M=16": "BLOCK_M=64"},
            "entries are wrong",
        ),
    ],
    "fp8_matmul": [
        right(
            "each step's product scaled",
            {FP8_DOT + SCALING: "        acc += (tl.dot(w, x.T) * w_scales).T * x_scales\n"},
        ),
        wrong("not turned", {"w_scales.T": "w_scales"}, "must lie along a row"),
        wrong("one scale", {" * x_scales": ""}, "scales of `x` are never"),
        wrong("scaled in the loop", {SCALING: "    " + SCALING}, "Only the last step"),
        wrong("narrowed first", {"acc * x_scales": "acc.to(tl.float16) * x_scales"}, "overflowed"),
        wrong("arithmetic in fp8", {"dot(x, w.T": "dot(x * 1.0 + x, w.T"}, "no arithmetic in fp8"),
        wasteful(
            "widened for the product",
            {"dot(x, w.T": "dot(x.to(tl.float16), w.to(tl.float16).T"},
            "wider than fp8",
        ),
        wrong("a square grid, by m", {"cdiv(n, 128)": "cdiv(m, 128)"}, "entries are wrong"),
        wrong("a square grid, by n", {"cdiv(m, 128)": "cdiv(n, 128)"}, "entries are wrong"),
    ],
}
