from tests.answers import right, wasteful, wrong

LATER = "max(all_served, longest_done)"
SHARES = "lse.softmax(dim=0)"
EMPTY = '    shares = torch.where(lse == float("-inf"), 0.0, shares)\n'
EACH = "tl.cdiv(keys, splits)"
BOUNDS = "    begin = split * each\n    end = tl.minimum(begin + each, keys)\n"
LSE = "row_max + tl.log(normaliser)"
NEW_MAX = "tl.maximum(row_max, tl.max(scores, 1))"
LOOKUP = "        pages = tl.load(table_ptr + sequence * most_pages + tokens // page_size, is_real, other=0)\n"
PLACES = "pages * page_size + tokens % page_size"
SCORES = "(tl.dot(q, k.T) + tl.dot(q_rotary, k_rotary.T)) * scale"
FLIP = "chance.flip(target[guess] / draft[guess])"
STOP = "        if token != guess:\n            return tokens\n"
BONUS = "    tokens.append(chance.pick(targets[-1]))\n"
KEYS_IN_TURN = {
    BOUNDS: "    begin = split\n    end = keys\n",
    "range(begin, end, BLOCK_K)": "range(begin, end, splits * BLOCK_K)",
    "start + tl.arange(0, BLOCK_K)": "start + splits * tl.arange(0, BLOCK_K)",
}
REPEAT = """@triton.jit
def repeat(source, copy, group, DIM: tl.constexpr):
    vector = tl.load(source + tl.program_id(0) * DIM + tl.arange(0, DIM))
    for head in range(group):
        tl.store(copy + (tl.program_id(0) * group + head) * DIM + tl.arange(0, DIM), vector)


def attention("""
GATHER = """@triton.jit
def gather(pool, table, copy, SIZE: tl.constexpr):
    page = tl.load(table + tl.program_id(0))
    offsets = tl.arange(0, 1024)
    is_real = (offsets < SIZE) & (page < 1000)
    tl.store(copy + tl.program_id(0) * SIZE + offsets, tl.load(pool + page * SIZE + offsets, is_real), is_real)


def gathered(pool, table):
    copy = pool.new_empty(table.numel(), *pool.shape[1:])
    gather[(len(copy),)](pool, table, copy, pool[0].numel())
    return copy


def attention("""

ANSWERS = {
    "idle": [
        right(
            "program by program",
            {LATER: "max(max(all_served, size / program_bandwidth) for size in program_bytes)"},
        ),
        wrong("added", {LATER: "all_served + longest_done"}, "not the sum"),
        wrong("no limit on memory", {LATER: "longest_done"}, "more than memory can deliver"),
        wrong("in turn", {"max(program_bytes)": "sum(program_bytes)"}, "side by side"),
        wrong(
            "enough programs for every SM",
            {LATER: "longest_done if len(program_bytes) < 132 else all_served"},
            "That is the roofline",
        ),
    ],
    "merge": [
        right(
            "two at a time",
            {
                "    shares = lse.s": "    out, total = partials[0], lse[0]\n"
                "    for part, each in zip(partials[1:], lse[1:]):\n"
                "        out = out.lerp(part, (each - total).sigmoid().nan_to_num()[:, None])\n"
                "        total = total.logaddexp(each)\n"
                "    return out\n    shares = lse.s"
            },
        ),
        wrong("by lse itself", {SHARES: "lse / lse.sum(0)"}, "`lse` itself"),
        wrong("over the heads", {"softmax(dim=0)": "softmax(dim=1)"}, "over the heads"),
        wrong(
            "one maximum for all",
            {SHARES: "(lse - lse.max()).exp() / (lse - lse.max()).exp().sum(0)"},
            "head's own largest",
        ),
        wrong(
            "an overflow swept away",
            {SHARES: "(lse.exp() / lse.exp().sum(0)).nan_to_num()"},
            "left fp32's range",
        ),
        wrong("−∞ made 0", {SHARES: "lse.nan_to_num(neginf=0).softmax(0)"}, "must have no share"),
        wrong("only a little out", {SHARES: f"{SHARES} * 1.001"}, "entries are wrong"),
        wrong("no keys", {EMPTY: ""}, "must be zeros"),
        wrong(
            "the last subtracted, and not the largest",
            {SHARES: "(lse - lse[-1]).exp() / (lse - lse[-1]).exp().sum(0)"},
            "head's own largest",
        ),
        wrong(
            "empty by the first head",
            {EMPTY: "    shares = shares.nan_to_num() * lse[:, :1].isfinite()\n"},
            "entries are wrong",
        ),
        wrong("squeezed", {".sum(dim=0)": ".sum(dim=0).squeeze()"}, "should have shape [1, 8]"),
    ],
    "split_keys": [
        right(
            "blocks dealt in turn",
            {
                BOUNDS: "    begin = split * BLOCK_K\n    end = keys\n",
                "range(begin, end, BLOCK_K)": "range(begin, end, splits * BLOCK_K)",
            },
        ),
        right("keys dealt in turn", KEYS_IN_TURN),
        wrong("dealt in turn, in base 2", KEYS_IN_TURN | {"tl.log(": "tl.log2("}, "natural log"),
        wrong("to the end", {"tl.minimum(begin + each, keys)": "keys"}, "several load key"),
        wrong(
            "0 / 0",
            {"tl.where(normaliser > 0, acc / normaliser, 0.0)": "acc / normaliser"},
            "Store zeros",
        ),
        wrong("past the end", {"tl.minimum(begin + each, keys)": "begin + each"}, "Out of bounds"),
        wrong("ones for no keys", {"normaliser, 0.0)": "normaliser, 1.0)"}, "must store zeros"),
        wrong(
            "an lse of 0 for no keys",
            {LSE: f"tl.where(normaliser > 0, {LSE}, 0.0)"},
            "have no keys, but 0 store",
        ),
        wrong("the maximum alone", {LSE: "row_max"}, "natural log"),
        wrong("in base 2", {"tl.log(": "tl.log2("}, "natural log"),
        wasteful("the first does it all", {EACH: "keys"}, "share the keys out evenly"),
        wasteful(
            "loads its neighbour's",
            {"cols[:, None] < end": "cols[:, None] < keys"},
            "split's own end",
        ),
        wrong("a head size of 16", {"split * DIM": "split * 16"}, "never stored"),
        wrong(
            "a maximum that starts at 0", {'row_max = float("-inf")': "row_max = 0.0"}, "far from 0"
        ),
        wasteful(
            "the last takes the remainder",
            {
                EACH: "keys // splits",
                "tl.minimum(begin + each, keys)": "tl.where(split == splits - 1, keys, begin + each)",
            },
            "loads 42 keys",
        ),
    ],
    "one_tile": [
        right(
            "spare rows repeat the group",
            {
                "kv_head * group + rows": "kv_head * group + rows % group",
                "dims, is_real, other=0.0)": "dims)",
            },
        ),
        wrong("round robin", {"kv_head * group + rows": "kv_head + rows * kv_heads"}, "take turns"),
        wrong("one row still", {"rows < group": "rows < 1"}, "never stored"),
        wrong("the old grid", {"grid = (kv_heads,)": "grid = (heads,)"}, "Out of bounds"),
        wasteful(
            "a whole tile for each head",
            {
                "kv_head = tl.program_id(0)": "kv_head = tl.program_id(0) // group",
                "rows < group": "rows == tl.program_id(0) % group",
                "grid = (kv_heads,)": "grid = (heads,)",
            },
            "all the query heads of a group",
        ),
        wasteful(
            "a kernel repeats the KV heads first",
            {
                "def attention(": REPEAT,
                "    grid = (kv_heads,)": "    copies = k.new_empty(2, keys, heads, dim)\n"
                "    for source, copy in zip((k, v), copies):\n"
                "        repeat[(keys * kv_heads,)](source, copy, group, dim)\n"
                "    k, v, kv_heads, group, grid = *copies, heads, 1, (heads,)",
            },
            "no query to use it on",
        ),
        wrong("ROWS for DIM", {"q_ptr + head * DIM": "q_ptr + head * ROWS"}, "entries are wrong"),
        wrong("a maximum that can fall", {NEW_MAX: "tl.max(scores, 1)"}, "far from 0"),
    ],
    "append": [
        right(
            "from the end",
            {
                "index = tl.program_id(1)": "index = count - 1 - tl.program_id(1)",
                "length - count + index": "length - 1 - tl.program_id(1)",
                "token % page_size": "token - token // page_size * page_size",
            },
        ),
        wrong(
            "after the length",
            {"length - count + index": "length + index"},
            "counts the new tokens already",
        ),
        wrong(
            "no table",
            {
                "tl.load(table_ptr + sequence * most_pages + token // page_size)": "token // page_size"
            },
            "belongs in slot",
        ),
        wrong(
            "an entry for each token", {"token // page_size": "token"}, "one entry for each page"
        ),
        wrong("from the last", {"length - count": "length - 1"}, "from 0 to `length - 1`"),
        wrong("another row", {"sequence * most_pages": "sequence * page_size"}, "not in use"),
        wrong("vectors of 16", {"tl.arange(0, DIM)": "tl.arange(0, 16)"}, "nowhere in the pool"),
    ],
    "paged": [
        right(
            "spare lanes repeat the last token",
            {
                LOOKUP: "        tokens = tl.minimum(tokens, length - 1)\n"
                + LOOKUP.replace(", is_real, other=0", ""),
                "dims, is_real[:, None], other=0.0)": "dims)",
            },
        ),
        wrong("first row", {"sequence * most_pages + ": ""}, "first row of the table"),
        wrong("no table", {PLACES: "tokens"}, "page and slot right"),
        right(
            "values zeroed once loaded",
            {
                "v_ptr + places[:, None] * DIM + dims, is_real[:, None], other=0.0)": "v_ptr + places[:, None] * DIM + dims)\n"
                "        v = tl.where(is_real[:, None], v, tl.zeros_like(v))"
            },
        ),
        wasteful(
            "a kernel gathers first",
            {
                "def attention(": GATHER,
                PLACES: "sequence * most_pages * page_size + tokens",
                "        q, k_pages, v_pages,": "        q, gathered(k_pages, page_table), gathered(v_pages, page_table),",
            },
            "no query to use it on",
        ),
        wrong("an entry for each token", {"tokens // page_size": "tokens"}, "each token. (Case"),
        wrong("bare lookup", {", is_real, other=0)": ")"}, "mask the lookup"),
        wrong(
            "bare values",
            {
                "v_ptr + places[:, None] * DIM + dims, is_real[:, None], other=0.0": "v_ptr + places[:, None] * DIM + dims"
            },
            "does not cancel one",
        ),
        wrong(
            "no tokens",
            {"tl.where(length > 0, acc / normaliser[:, None], 0.0)": "acc / normaliser[:, None]"},
            "must get zeros",
        ),
        wrong(
            "page 0 taken for no page",
            {"        places =": "        is_real &= pages > 0\n        places ="},
            "with page 0 in use",
        ),
        wrong(
            "ROWS for DIM",
            {"places[:, None] * DIM": "places[:, None] * ROWS"},
            "sharing the first 2",
        ),
        wrong("a maximum that starts at 0", {'(ROWS,), float("-inf")': "(ROWS,), 0.0"}, "got nan"),
    ],
    "latent": [
        right(
            "keys in columns",
            {
                "tl.load(row_ptrs + rotary_dims, is_real, other=0.0)": "tl.load(cache_ptr + cols[None, :] * width + rotary_dims.T, cols[None, :] < keys, other=0.0)",
                SCORES: "tl.dot(q_rotary, k_rotary, tl.dot(q, k.T)) * scale",
            },
        ),
        wrong(
            "from the start",
            {"= LATENT + tl.arange(0, ROTARY)": "= tl.arange(0, ROTARY)"},
            "comes after the latent part",
        ),
        wrong(
            "one block",
            {"tl.arange(0, LATENT)": "tl.arange(0, LATENT + ROTARY)"},
            "their sum is not",
        ),
        wasteful(
            "values loaded again",
            {
                "tl.dot(q, k.T)": "tl.dot(q, tl.load(cache_ptr + cols[None, :] * width + latent_dims.T, cols[None, :] < keys, other=0.0))"
            },
            "serve as values too",
        ),
        wasteful(
            "PyTorch scores the rotary part",
            {
                "keys, scale,\n": "keys, scale, bias_ptr,\n",
                "        k_rotary = tl.load(row_ptrs + rotary_dims, is_real, other=0.0)\n": "",
                "tl.dot(q_rotary, k_rotary.T)": "tl.load(bias_ptr + heads * keys + cols[None, :], is_real.T, other=0.0)",
                "len(cache), scale,": "len(cache), scale, q[:, latent:].float() @ cache[:, latent:].float().T,",
            },
            "must read them all",
        ),
        wrong("a maximum that can fall", {NEW_MAX: "tl.max(scores, 1)"}, "far from 0"),
    ],
    "settle": [
        wrong(
            "borrows the next exercise's",
            {"import numpy as np\n": "import numpy as np\nimport labs.decoding.speculation\n"},
            "may not use the course",
        ),
        right(
            "one draw",
            {
                "    if chance": "    kept = min(target[guess] / draft[guess], 1)\n"
                "    owed = (target - draft).clip(0)\n"
                "    weights = owed / (owed.sum() + 1e-12) * (1 - kept)\n"
                "    weights[guess] += kept\n"
                "    return chance.pick(weights)\n    if chance"
            },
        ),
        wrong("no ratio", {FLIP: "chance.flip(target[guess])"}, "Compare that with the draft's"),
        wrong("no flip", {FLIP: "target[guess] >= draft[guess]"}, "still wants it"),
        wrong("upside down", {FLIP: "chance.flip(draft[guess] / target[guess])"}, "upside down"),
        wrong("every ratio", {FLIP: "chance.flip(target / draft)"}, "takes one probability"),
        wrong("np.max", {"np.maximum(": "np.max("}, "array of weights"),
        wrong("the excess", {"target - draft": "draft - target"}, "those that are short"),
        wrong(
            "either way", {"np.maximum(target - draft, 0)": "abs(target - draft)"}, "too much of"
        ),
        wrong("no draw", {"chance.pick(shortfall)": "shortfall.argmax()"}, "most short"),
        wrong("not clipped", {"np.maximum(target - draft, 0)": "target - draft"}, "none negative"),
        wrong(
            "its own dice",
            {FLIP: "np.random.rand() < target[guess] / draft[guess]"},
            "randomness from `chance`",
        ),
        wrong(
            "tries again",
            {
                "    return chance.pick(shortfall)": "    while chance.flip(0.5) is False:\n        pass\n    return guess"
            },
            "no end of branches",
        ),
        wasteful(
            "ignores the guess",
            {"    if chance": "    return chance.pick(target)\n    if chance"},
            "is possible",
        ),
        wrong(
            "a floor under the draft",
            {"/ draft[guess]": "/ max(draft[guess], 1e-3)"},
            "rare tokens",
        ),
        wrong("an epsilon added", {"/ draft[guess]": "/ (draft[guess] + 1e-8)"}, "just under 1"),
    ],
    "verify": [
        right(
            "by recursion",
            {
                "    tokens = []\n": "    if not guesses:\n        return [chance.pick(targets[0])]\n"
                "    first = settle(guesses[0], drafts[0], targets[0], chance)\n"
                "    return [first] + (verify(guesses[1:], drafts[1:], targets[1:], chance) if first == guesses[0] else [])\n"
                "    tokens = []\n"
            },
        ),
        wrong(
            "a bonus after a rejection",
            {"            return tokens": "            break"},
            "goes on after a rejection",
        ),
        wrong(
            "no replacement",
            {"            return tokens": "            return tokens[:-1]"},
            "has a replacement",
        ),
        wrong(
            "a greedy bonus",
            {"chance.pick(targets[-1])": "targets[-1].argmax()"},
            "Only the bonus token",
        ),
        wrong("a row late", {"targets[i]": "targets[i + 1]"}, "`drafts[0]` and `targets[0]`"),
        wasteful("no bonus", {BONUS: ""}, "on average"),
        wasteful(
            "ignores the guesses",
            {"    tokens = []\n": "    return [chance.pick(targets[0])]\n    tokens = []\n"},
            "on average",
        ),
    ],
}
