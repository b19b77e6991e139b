"""The capstone's predictions. The first value given to each `draw` is the book's."""

from labs.capstone.sizes import SMOL
from labs.kit.quantities import BYTES, COUNT, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw
from labs.memory import count_parameters
from labs.roofline.chips import DATASHEETS

PARAMETERS, TABLE = count_parameters(SMOL), 49152 * 576
CACHED = 2 * 30 * 3 * 64  # numbers for each token


def memory_held(draw: Draw) -> Derivable:
    tokens, (dtype, size) = draw(8192, 2048, 4096, 6144), draw(("bf16", 2), ("fp32", 4))
    weights, cache = size * PARAMETERS, size * CACHED * tokens
    return Derivable(
        "SmolLM2 has 30 layers of width 576, with 9 query heads and 3 key/value heads of size 64, "
        "and a gated MLP of 1,536 hidden units. Its 49,152 words have one tied table. In "
        f"{dtype}, how much memory do its weights and the KV cache of {tokens:,} tokens take?",
        BYTES,
        weights + cache,
        "A layer has 576 × (2 × 576 + 2 × 192 + 3 × 1,536 + 2) = 3,540,096 parameters. Thirty of "
        f"those, the table's {TABLE:,} and the last norm make {PARAMETERS:,}, or "
        f"{show(weights, BYTES)}. A token adds 2 × 30 × 3 × 64 numbers to the cache, so "
        f"{tokens:,} take {show(cache, BYTES)}. Together that is {show(weights + cache, BYTES)}.",
        mistakes=[
            (weights, "That is the weights alone."),
            (weights + cache + size * TABLE, "A tied table is there only once."),
            (weights + 3 * cache, "Only the key/value heads are cached."),
            (weights + cache / 2, "A token has a key and a value."),
        ],
    )


def floor_for_a_token(draw: Draw) -> Derivable:
    name, tokens = draw("H100", "T4", "A100", "H200"), draw(1024, 2048, 4096)
    bandwidth, cache = DATASHEETS[name].bandwidth, 2 * CACHED * tokens
    read = 2 * PARAMETERS + cache
    return Derivable(
        f"In bf16, SmolLM2's weights are 269 MB, of which the tied table is 56.6 MB, and each "
        f"token in its cache takes {2 * CACHED:,} bytes. The {name} reads {bandwidth / 1e9:,.0f} "
        f"GB/s. With {tokens:,} tokens in the cache, what is the least time for one more?",
        TIME,
        read / bandwidth,
        f"The table is also the output layer, so all the weights are read, and {cache / 1e6:.1f} "
        f"MB of cache. {read / 1e6:.1f} MB at {bandwidth / 1e9:,.0f} GB/s is "
        f"{show(read / bandwidth, TIME)}, or {bandwidth / read:,.0f} tokens a second.",
        mistakes=[
            (2 * PARAMETERS / bandwidth, "Attention reads the whole cache too."),
            ((read - 2 * TABLE) / bandwidth, "The table is read in full, as the output layer."),
        ],
    )


def numbers_in_key(draw: Draw) -> Derivable:
    cached = draw(40, 15, 24, 63, 99)
    return Derivable(
        f"SmolLM2 has {cached} tokens in its cache, and is given one more. A layer then calls "
        "`attend`. With 9 query heads and 3 key/value heads of size 64, how many numbers are in "
        "its `key`?",
        COUNT,
        3 * (cached + 1) * 64,
        f"The new token's key has already joined the cache, so `key` is [1, 3, {cached + 1}, 64], "
        f"which is {3 * (cached + 1) * 64:,} numbers. `query` is only [1, 9, 1, 64].",
        mistakes=[
            (3 * 64, "That is the new token's key. The query needs all the others too."),
            (3 * cached * 64, "A token attends to itself as well."),
            (9 * (cached + 1) * 64, "Three query heads share each key head."),
        ],
    )


def guesses_scored(draw: Draw) -> Derivable:
    lengths = draw((5, 3, 4), (6, 2, 7, 3), (4, 4, 9), (2, 8, 5, 3, 6), (7, 6, 3))
    total, count = sum(lengths), len(lengths)
    return Derivable(
        f"A row packs documents of {', '.join(map(str, lengths[:-1]))} and {lengths[-1]} tokens. "
        "Its loss is an average over the guesses that they would make apart. How many are there?",
        COUNT,
        total - count,
        "Nothing comes before a document's first token, so it is never guessed. That leaves "
        f"{' + '.join(str(each - 1) for each in lengths)} = {total - count}.",
        mistakes=[
            (total, "Nothing guesses a document's first token."),
            (total - 1, "That has each document's end guess how the next begins."),
        ],
    )


def tiles_visited(draw: Draw) -> Derivable:
    length, document = draw(8192, 4096, 16384), draw(512, 256, 1024)
    side, across = document // 128, length // 128
    each, count = side * (side + 1) // 2, length // document
    return Derivable(
        f"A row of {length:,} tokens packs documents of exactly {document:,}. Attention is causal, "
        "with tiles of 128 × 128. What share of all the row's tiles does the kernel visit?",
        SHARE,
        count * each / across**2,
        f"A document is {side} tiles on a side, and {each} of those lie on or under the diagonal. "
        f"{count} documents have {count * each} of the {across}² tiles, which is "
        f"{show(count * each / across**2, SHARE)}.",
        mistakes=[
            (1 / count, "Within a document, the tiles above the diagonal are empty too."),
            (1 / count / 2, "A tile on the diagonal is half hidden, but must still be visited."),
        ],
    )


def bytes_round_the_ring(draw: Draw) -> Derivable:
    tokens, (dtype, size) = draw(1, 4, 8, 32), draw(("fp32", 4), ("bf16", 2))
    array = tokens * 576 * size
    sent = 60 * array * 4 // 3
    return Derivable(
        f"SmolLM2's 30 layers of width 576 are split over 3 ranks, in {dtype}, and every "
        f"all-reduce is a ring. How much does each rank send in a forward pass of {tokens} "
        f"token{'s' * (tokens > 1)}?",
        BYTES,
        sent,
        f"There are two all-reduces in a layer, each of {tokens} × 576 × {size} = {array:,} bytes. "
        f"A rank sends 2(n − 1)/n = 4/3 of that, so 60 of them make {show(sent, BYTES)}, in 240 "
        "messages.",
        mistakes=[
            (sent / 2, "Attention ends in an all-reduce, and so does the MLP."),
            (60 * array, "That is the arrays' size. On a ring, a rank sends 2(n − 1)/n of it."),
        ],
    )


def idle_share(draw: Draw) -> Derivable:
    stages, batch = draw(8, 4, 16), draw(512, 256, 1024)
    data = 512 // (8 * stages)
    microbatches = batch // data
    share = (stages - 1) / (microbatches + stages - 1)
    return Derivable(
        f"512 GPUs train on {batch:,} sequences a step, with 8 tensor ranks, {stages} pipeline "
        "stages, and data parallelism over the rest. A microbatch is one sequence. For what share "
        "of a pipeline's time is a stage idle?",
        SHARE,
        share,
        f"There are 512 / (8 × {stages}) = {data} pipelines, so each gets {microbatches} "
        f"microbatches. The bubble is {stages - 1} of {microbatches + stages - 1} slots, or "
        f"{show(share, SHARE)}.",
        mistakes=[
            ((stages - 1) / (batch + stages - 1), "The data ranks share the batch between them."),
            ((stages - 1) / microbatches, "That is the bubble over the ideal time, not the total."),
        ],
    )
