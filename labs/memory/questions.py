"""The memory lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.quantities import BYTES, COUNT, show
from labs.kit.questions import Derivable, Draw
from labs.memory.footprint import GIB


def weights_on_a_rank(draw: Draw) -> Derivable:
    total, active, ranks = draw(64, 48, 72, 96, 120), draw(8, 6, 10), draw(4, 8, 16)
    size = total * 1e9 * 2 / ranks
    return Derivable(
        f"A mixture of experts has {total} billion parameters, of which each token uses {active} "
        f"billion. They take 2 bytes each, and {ranks} ranks share them evenly. How much memory "
        "do the weights take on one rank?",
        BYTES,
        size,
        f"All {total} billion must be there: {total} × 10⁹ × 2 / {ranks} = {size / 1e9:g} GB, "
        f"which is {size / GIB:.2f} GiB.",
        mistakes=[
            (size * active / total, "That is the active parameters. The idle ones take room too."),
            (size * ranks, "That is the whole model, and not one rank's share."),
            (size / 2, "Each parameter takes 2 bytes."),
        ],
    )


def attention_parameters(draw: Draw) -> Derivable:
    heads, kv_heads = draw(32, 16, 24, 40, 64), draw(8, 2, 4)
    width, keys = heads * 128, kv_heads * 128
    count = 2 * width * width + 2 * width * keys
    return Derivable(
        f"A layer has width {width:,}, with {heads} query heads and {kv_heads} key/value heads, "
        "each of size 128. How many parameters do its four attention matrices have between them?",
        COUNT,
        count,
        f"Query and output are {width:,} × {width:,}. Key and value are {width:,} × {keys:,}. So "
        f"2 × {width * width:,} + 2 × {width * keys:,} = {count:,}.",
        mistakes=[
            (4 * width * width, "The key and value matrices have fewer heads, and are narrower."),
            (count - width * width, "The fourth matrix mixes the heads' outputs."),
            (count - width * keys, "There is a matrix for keys, and another for values."),
        ],
    )


def cache_for_a_sequence(draw: Draw) -> Derivable:
    layers, length = draw(32, 24, 40, 48, 80), draw(8192, 2048, 4096, 32768)
    size = 2 * layers * 8 * 128 * 2 * length
    return Derivable(
        f"A model has {layers} layers, 32 query heads and 8 key/value heads of size 128. In 16 "
        f"bits, how large is the KV cache of one sequence of {length:,} tokens?",
        BYTES,
        size,
        f"A token takes 2 × {layers} × 8 × 128 × 2 bytes = {show(size / length, BYTES)}. Times "
        f"{length:,} tokens, that is {show(size, BYTES)}.",
        mistakes=[
            (size / 2, "There are two factors of 2: a key and a value, and 2 bytes a number."),
            (size * 4, "Only the 8 key/value heads are cached."),
            (size / layers, "Every layer has a cache of its own."),
        ],
    )


def saved_activations(draw: Draw) -> Derivable:
    layers, width, batch = draw(32, 12, 24, 48), draw(4096, 1024, 2048), draw(4, 1, 2, 8)
    size = layers * batch * 2048 * 16 * width * 2
    return Derivable(
        f"A GPT has {layers} layers of width {width:,}. It trains in 16 bits on a batch of {batch} "
        "× 2,048 tokens, with no dropout and no score matrix. How much do its layers save for the "
        "backward pass?",
        BYTES,
        size,
        f"Each layer saves 16 × {width:,} values of 2 bytes for each token: {layers} × {batch} × "
        f"2,048 × {32 * width:,} bytes = {show(size, BYTES)}.",
        mistakes=[
            (size / 2, "That is the number of values. Each takes 2 bytes."),
            (size / layers, "All the layers' values are alive when the backward pass begins."),
            (size / 16, "That is the layers' inputs alone, and each layer saves 16 times as much."),
            (size * 34 / 32, "The published 34 includes two dropout masks, and we have none."),
        ],
    )


def activations_held(draw: Draw) -> Derivable:
    groups, every = draw(8, 5, 6, 10, 12), draw(8, 4, 6)
    return Derivable(
        f"A chain has {groups * every} layers, and each needs only its input for the backward "
        f"pass. You keep the input of each group of {every} layers. How many inputs are alive "
        "once you have recomputed the last group?",
        COUNT,
        groups + every - 1,
        f"There are {groups} checkpoints. The last group needs {every} inputs, but the first of "
        f"them is its checkpoint: {groups} + {every - 1} = {groups + every - 1}.",
        mistakes=[
            (groups + every, "The group's first input is its checkpoint. Count it once."),
            (groups, "That is the checkpoints alone. The recomputed inputs take room too."),
            (groups * every, "That is with no recomputation."),
        ],
    )


def state_on_a_rank(draw: Draw) -> Derivable:
    billions, ranks = draw(7.5, 3, 13, 34, 70), draw(64, 8, 16, 32)
    count = billions * 1e9
    size = count * (4 + 12 / ranks)
    return Derivable(
        f"You train {billions:g} billion parameters with Adam in mixed precision, on {ranks} ranks "
        "at ZeRO stage 1. How much do weights, gradients and optimiser state take on one rank?",
        BYTES,
        size,
        f"Only the optimiser's 12 bytes are sharded: {billions:g} × 10⁹ × (2 + 2 + 12 / {ranks}) = "
        f"{size / 1e9:.1f} GB.",
        mistakes=[
            (count * 16, "That is with nothing sharded."),
            (count * (2 + 14 / ranks), "That is stage 2. At stage 1, gradients are still whole."),
            (count * 16 / ranks, "That is stage 3, which shards everything."),
        ],
    )


def first_stage(draw: Draw) -> Derivable:
    layers, pipeline, tensor = draw(80, 32, 48, 64), draw(4, 8, 16), draw(8, 2, 4)
    own = layers // pipeline
    count = (own * 800e6 + 1000e6) / tensor
    return Derivable(
        f"A model has {layers} layers of 800 million parameters, and a table of 1,000 million at "
        f"each end. It runs as {pipeline} pipeline stages, each on {tensor} tensor ranks. "
        "Leaving out norms, how many parameters does a rank of the first stage hold?",
        COUNT,
        count,
        f"The stage has {own} layers and the embedding: ({own} × 800 + 1,000) / {tensor} = "
        f"{count / 1e6:,g} million.",
        mistakes=[
            (own * 800e6 / tensor, "That is a middle stage. The first also has the embedding."),
            (
                (layers * 800e6 + 2000e6) / pipeline / tensor,
                "That is the mean, and the ends hold more.",
            ),
            (own * 800e6 / tensor + 1000e6, "The table is split among the tensor ranks too."),
        ],
    )
