from tests.answers import Wrong

WRONG = [
    Wrong("ties away from 0", "bronze", {"size > ": "size >= "}, "is a tie"),
    Wrong("no −0", "bronze", {"x < 0": "(x < 0) & (codes > 0)"}, "keeps its sign bit"),
    Wrong("nibbles swapped", "silver", {"low, high =": "high, low ="}, "are swapped"),
    Wrong("the same groups both ways", "gold", {"tile.T": "tile"}, "`codes_t` are wrong"),
    Wrong("no saturation", "silver", {", 7.0)": ", 8.0)"}, "expected 1111, got 1000"),
    Wrong("no signs", "gold", {"(bits >> 28) & 8": "0"}, "No code has its sign bit"),
    Wrong("scaled to under 2", "gold", {">> 23) - 2": ">> 23)"}, "Subtract 2"),
    Wrong("no bias", "gold", {"scales.to(": "(scales - 127).to("}, "plus 127"),
    Wrong("no zeros to fill a group", "gold", {", other=0.0": ""}, "no `other`", cases=2),
    Wrong(
        "a square grid",
        "gold",
        {"cdiv(tokens, TILE)": "cdiv(width, TILE)"},
        "entries are wrong",
        cases=3,
    ),
    Wrong("ragged tokens", "gold", {"(rows < tokens) & ": ""}, "Out of bounds"),
    Wrong(
        "a group of zeros",
        "bronze",
        {"tl.maximum(exponent - 2, 0)": "exponent - 2"},
        "expected 0, got 254",
        cases=4,
    ),
]
