"""The mask lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw, Empirical


def dense_bytes(draw: Draw) -> Derivable:
    batch, heads, length = draw(128, 32, 64, 256), draw(28, 16, 40), draw(2048, 4096)
    size = batch * heads * length**2
    return Derivable(
        f"A batch has {batch} sequences of {length:,} tokens, and the layer has {heads} heads. How "
        "much memory does a `torch.bool` mask of shape [batch, heads, queries, keys] take?",
        BYTES,
        size,
        f"A bool takes a byte: {batch} × {heads} × {length:,}² = {show(size, BYTES)}.",
        mistakes=[
            (size / 8, "PyTorch keeps a bool in a whole byte, not in a bit."),
            (size / heads, "This mask has a matrix for every head."),
        ],
    )


def keys_seen(draw: Draw) -> Derivable:
    cached, new = draw(100, 60, 200, 500), draw(4, 3, 5, 8)
    own = new * (new + 1) // 2
    return Derivable(
        f"The cache holds {cached} tokens, and {new} new ones arrive together. So there are {new} "
        f"queries and {cached + new} keys. How many scores does the causal mask keep?",
        COUNT,
        new * cached + own,
        f"Each new token sees all {cached} old ones, and then 1, 2, … {new} new ones: "
        f"{new} × {cached} + {own} = {new * cached + own:,}.",
        mistakes=[
            (own, "That starts the diagonal at the top left, and so forgets the cache."),
            (new * cached + own - new, "A token sees itself, too."),
            (new * (cached + new), "A new token does not see the new ones after it."),
        ],
    )


def rows_of_nan(draw: Draw) -> Derivable:
    length, window = draw(2048, 1024, 4096), draw(256, 128, 512)
    # Row i of a band starts at i − window + 1, and the first block ends at 63.
    spoilt = length - window - 63
    return Derivable(
        f"One head has {length:,} tokens, and each sees {window} keys: its own and those just "
        "before. The last chapter's kernel starts with the block of keys 0 to 63, and "
        "a peak of −∞. How many "
        "rows of its output are NaN?",
        COUNT,
        spoilt,
        f"A row is spoilt if it sees nothing in that first block. Query i sees keys from "
        f"i − {window - 1} on, so the last to see key 63 is query {window + 62}. The other "
        f"{length:,} − {window + 63} = {spoilt:,} compute −∞ − (−∞), and never recover.",
        mistakes=[(0, "No row is wholly hidden. But what is its peak after a block that is?")],
    )


def causal_tiles(draw: Draw) -> Derivable:
    length, side = draw(1024, 512, 768, 1536, 2048), 128
    bands = length // side
    return Derivable(
        f"A causal mask for {length:,} tokens is cut into tiles of {side}×{side}. What share of "
        "the tiles are empty?",
        SHARE,
        (bands - 1) / (2 * bands),
        f"There are {bands}² = {bands**2} tiles. The {bands} on the diagonal are partial, and half "
        f"of the rest are empty: {bands * (bands - 1) // 2} / {bands**2} = "
        f"{show((bands - 1) / (2 * bands), SHARE)}.",
        mistakes=[
            (0.5, "Half of the scores are hidden, but the tiles on the diagonal are not empty."),
            ((bands + 1) / (2 * bands), "That is the share that must be visited."),
        ],
    )


def _random_over_none(record: Record) -> float | None:
    """At the largest head size that was run."""
    masked = record.select("peers", name="ours", pattern="random", backward=False)
    unmasked = record.select("peers", name="ours, no mask", backward=False)
    return unmasked[0].median / masked[0].median if masked and unmasked else None


def random_half(draw: Draw) -> Empirical:
    return Empirical(
        "A mask hides half of the scores, chosen at random. The course's tuned kernel skips every "
        "empty tile. How many times as fast is it with this mask as with none?",
        RATIO,
        1,
        "A 128×128 tile is empty only if 16,384 coin tosses all fall the same way. "
        "Nothing is skipped, and the best to hope for is 1×, if masking itself is free.",
        "peers",
        _random_over_none,
    )


def span_bytes(draw: Draw) -> Derivable:
    batch, length = draw(4, 1, 2, 8, 16), draw(131072, 32768, 65536)
    size = batch * length * 8
    return Derivable(
        f"A batch has {batch} sequences of {length:,} tokens, each packed with different "
        "documents. All heads share the mask. How much memory do its spans take, in int32?",
        BYTES,
        size,
        f"{batch} × {length:,} × 2 numbers × 4 bytes = {show(size, BYTES)}. As bools, the same "
        f"mask is {show(batch * length**2, BYTES)}.",
        mistakes=[(size / 2, "A span is two numbers."), (size / 4, "An int32 takes 4 bytes.")],
    )


def steps_in_a_window(draw: Draw) -> Derivable:
    window, rows, columns = draw(4096, 512, 1024, 2048), draw(128, 256), draw(64, 32)
    reach = window + rows - 1
    steps = -(-reach // columns)
    return Derivable(
        f"Each query sees {window:,} keys: its own and those just before. A program in the middle "
        f"of a long sequence has {rows} queries, and takes {columns} keys in a step. How many "
        "steps does it need?",
        COUNT,
        steps,
        f"Its first row's window and its last row's are {rows - 1} keys apart, so together they "
        f"cover {reach:,}. ⌈{reach:,} / {columns}⌉ = {steps}, however long the sequence is.",
        mistakes=[
            (window // columns, "That is enough for one row. The rows' windows are staggered."),
            (steps - 1, "Round up: the last few keys need a step too."),
        ],
    )


def time_to_read(draw: Draw) -> Derivable:
    batch, heads = draw(16, 4, 8, 32, 64), draw(28, 16, 40)
    size = batch * heads * 2048**2
    return Derivable(
        f"A mask has shape [{batch}, {heads}, 2048, 2048], and every tile is partial. Packed to "
        "bits, how long does it take to read at 3 TB/s?",
        TIME,
        size / 8 / 3e12,
        f"{batch} × {heads} × 2,048² / 8 = {size / 8e6:.0f} MB, which takes "
        f"{show(size / 8 / 3e12, TIME)}. As bools it takes {show(size / 3e12, TIME)}.",
        mistakes=[
            (size / 3e12, "That is a byte for each score."),
            (size / 32 / 3e12, "32 keys share a word, and a word is 4 bytes."),
        ],
    )
