from tests.answers import Wrong

WRONG = [
    Wrong(
        "the prefix counted twice",
        "gold",
        {"row_ptr, shared, length": "row_ptr, 0, length"},
        "entries are wrong",
    ),
    Wrong(
        "unused slots loaded",
        "gold",
        {"v_ptr + offsets, is_real[:, None], other=0.0": "v_ptr + offsets"},
        "A NaN comes from",
    ),
    Wrong("spare rows stored", "gold", {"lse, is_real)": "lse)"}, "Out of bounds"),
    Wrong(
        "the whole batch in one large tile",
        "gold",
        {"triton.cdiv(batch * group, 64)": "1", "tl.arange(0, 64)": "tl.arange(0, 256)"},
        "entries are wrong",
        cases=7,
    ),
    Wrong(
        "only the first tile has its own KV head",
        "gold",
        {"kv_head = tl.program_id(1)": "kv_head = tl.program_id(1) * (tl.program_id(0) == 0)"},
        "entries are wrong",
        cases=6,
    ),
    Wrong(
        "a block is a whole number of pages",
        "gold",
        {
            "    dim: tl": "    step = tl.maximum(BLOCK // page_size, 1) * page_size\n    dim: tl",
            "range(begin, end, BLOCK)": "range(begin, end, step)",
            "tokens < end": "tokens < tl.minimum(end, start + step)",
        },
        "entries are wrong",
        cases=6,
    ),
    Wrong(
        "page 0 taken for no page",
        "gold",
        {"        places = (pages": "        is_real &= pages > 0\n        places = (pages"},
        "entries are wrong",
        cases=3,
    ),
    Wrong(
        "a maximum that can fall",
        "gold",
        {"tl.maximum(row_max, tl.max(scores, 1))": "tl.max(scores, 1)"},
        "near ±100",
        cases=5,
    ),
    Wrong(
        "merged at the prefix's lse",
        "gold",
        {"tl.maximum(lse, other_lse)": "other_lse"},
        "near ±100",
        cases=5,
    ),
    Wrong("no tokens", "silver", {".nan_to_num()": ""}, "got nan", cases=2),
    Wrong("left in fp32", "silver", {".half()": ""}, "should be of torch.float16"),
]
