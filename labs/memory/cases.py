"""Each exercise's inputs, with the right answer and what the usual mistakes would give."""

from typing import Any

from numpy.random import Generator

from labs.kit.exercise import Case
from labs.kit.formulas import Expected
from labs.memory import architecture, footprint
from labs.memory.footprint import GIB, Plan
from labs.memory.parameters import count_parameters


def _between(rng: Generator, low: float, high: float) -> int:
    return int(rng.integers(int(low), int(high)))


def weights(rng: Generator) -> list[Case]:
    def case(label: str, share: float, bytes_each: float, ranks: int) -> Case:
        total = _between(rng, 7e9, 90e9)
        inputs = {
            "total": total,
            "active": int(share * total),
            "bytes_each": bytes_each,
            "ranks": ranks,
        }
        right = total * bytes_each / ranks / GIB
        mistakes = [
            (right * GIB / 1e9, "That is in GB. A GiB is 2³⁰ bytes, which is 7% more than 10⁹."),
            (right * share, "That is the active parameters. The next token may use any expert."),
            (right * ranks, "That is the whole model. The ranks share it."),
            (right * 1024, "That is in MiB, or 2²⁰ bytes."),
            (right * 2 / bytes_each, "A parameter is not always 2 bytes: use `bytes_each`."),
            (int(right), "Do not round down: use `/`, and not `//`."),
        ]
        return Case(label, inputs, Expected(right, mistakes))

    return [
        case("a dense model on one rank", 1, 2, 1),
        case("a mixture of experts on 4 ranks", 0.125, 2, 4),
        case("4-bit weights on 3 ranks", 0.25, 0.5, 3),
    ]


def _llama(rng: Generator, group: int, tied: bool = False) -> dict[str, Any]:
    kv_heads = _between(rng, 3, 9)
    return {
        "model_type": "llama",
        "num_hidden_layers": _between(rng, 11, 40),
        "hidden_size": kv_heads * group * 64,
        "num_attention_heads": kv_heads * group,
        "num_key_value_heads": kv_heads,
        "intermediate_size": _between(rng, 3000, 9000),
        "vocab_size": _between(rng, 30_000, 130_000),
        "tie_word_embeddings": tied,
    }


def llama_parameters(rng: Generator) -> list[Case]:
    def case(label: str, group: int, tied: bool) -> Case:
        config = _llama(rng, group, tied)
        right, model = count_parameters(config), architecture.read(config)
        rows, table = model.layers * model.width, model.vocabulary * model.width
        narrower = rows * (model.width - model.kv_heads * model.head_size)
        mistakes = [
            (right - rows * model.mlp_width, "Llama's MLP has three matrices: gate, up and down."),
            (right + 2 * narrower, "The key and value matrices have only `kv_heads` heads each."),
            (right + narrower, "The value matrix is as narrow as the key matrix."),
            (right - 2 * narrower, "The query and output matrices still have all the heads."),
            (right - rows * model.width, "Attention has a fourth matrix, for its output."),
            (right + table, "A tied output layer is the embedding's own matrix. Count it once."),
            (right - table, "This model is not tied, so its output layer is a second table."),
            (right - 2 * rows, "Each layer's two norms have a scale for each column."),
        ]
        toy = "Try your code on the chapter's toy model, and compare each piece with its table."
        return Case(label, {"config": config}, Expected(right, mistakes, toy))

    return [
        case("tied, with a key head for each query head", 1, True),
        case("tied, with 4 query heads to a key head", 4, True),
        case("not tied, with 3 query heads to a key head", 3, False),
    ]


def kv_cache(rng: Generator) -> list[Case]:
    def case(label: str, group: int, memory_gib: int) -> Case:
        config, length = _llama(rng, group), _between(rng, 1000, 3000)
        each = footprint.serving(architecture.read(config), Plan(length=length))["KV cache"]
        held = _between(rng, 13 * GIB, 16 * GIB)
        free = memory_gib * GIB - held
        mistakes = [
            (2 * free // each, "That is twice too many: a key and a value, at 2 bytes a number."),
            (4 * free // each, "A token has a key and a value, and each number takes 2 bytes."),
            (free // (each * group), "Only `kv_heads` heads are cached. Queries are not kept."),
            ((free + held) // each, "The weights take their room first."),
            (free / each, "Part of a sequence is no use. Round down."),
            (free // each + 1, "That is one too many: the last does not fit. Round down."),
            (free // each, "If the weights do not fit, the answer is 0, and not less."),
        ]
        inputs = {"config": config, "length": length, "memory": free + held, "weights": held}
        size = "A token takes 2 × layers × kv_heads × head_size × 2 bytes."
        return Case(label, inputs, Expected(max(free // each, 0), mistakes, size))

    return [
        case("a key head for each query head", 1, 80),
        case("4 query heads to a key head", 4, 40),
        case("weights that do not fit", 4, 12),
    ]


def in_use(steps: list[dict[str, Any]], frees_first: bool = False, only: int = 99) -> list[int]:
    """The bytes alive at each step. The options make the usual mistakes."""
    sizes, total, totals = {step["makes"]: step["bytes"] for step in steps}, 0, []
    for step in steps:
        freed = sum(sizes[name] for name in step["frees"][:only])
        totals.append(total + step["bytes"] - (freed if frees_first else 0))
        total += step["bytes"] - freed
    return totals


def peak(rng: Generator) -> list[Case]:
    def case(label: str, *frees: tuple[str, list[str]]) -> Case:
        steps: list[dict[str, Any]] = [
            {
                "makes": name,
                "bytes": _between(rng, 100, 200) * (3 if "logits" in name else 1),
                "frees": dead,
            }
            for name, dead in frees
        ]
        totals, sizes = in_use(steps), [step["bytes"] for step in steps]
        mistakes = [
            (sum(sizes), "That is everything ever made. A freed tensor's room is used again."),
            (max(in_use(steps, frees_first=True)), "An input is freed after the output is made."),
            (max(in_use(steps, only=1)), "A step may free more than one tensor."),
            (max(sizes), "That is the largest tensor. Others are alive beside it."),
            (totals[-1], "That is the last step. The peak may come earlier."),
            (in_use(steps, frees_first=True)[-1], "That is what is left at the end, not the peak."),
        ]
        own_size = "A freed tensor gives back the bytes that it was made with. Keep them by name."
        return Case(label, {"steps": steps}, Expected(max(totals), mistakes, own_size))

    forward: list[tuple[str, list[str]]] = [(f"h{n}", []) for n in range(4)]
    loss = [("logits", []), ("logits' grad", ["logits"]), ("g3", ["logits' grad", "h3"])]
    backward = [(f"g{n}", [f"g{n + 1}", f"h{n}"]) for n in (2, 1, 0)]
    return [
        case("a chain", ("w", []), ("x", []), ("logits", ["x"]), ("y", ["logits"]), ("z", ["y"])),
        case("a sum", ("a", []), ("b", []), ("c", ["a", "b"]), ("logits", []), ("d", ["c"])),
        case("a training step", *forward, *loss, *backward),
    ]


def recompute(rng: Generator) -> list[Case]:
    def case(layers: int, every: int) -> Case:
        shifts, x = rng.uniform(-0.2, 0.2, layers).tolist(), rng.uniform(-0.5, 0.5)
        inputs, slope = {"shifts": shifts, "x": x, "every": every}, 1.0
        for shift in shifts:
            x, slope = x / (1 + x**2) + shift, slope * (1 - x**2) / (1 + x**2) ** 2
        otherwise = "Each `backward` takes the result of the one before, starting from 1.0."
        return Case(f"{layers} layers, every={every}", inputs, Expected(slope, [], otherwise))

    return [case(16, 4), case(23, 5), case(36, 6)]


def zero(rng: Generator) -> list[Case]:
    def case(stage: int, ranks: int) -> Case:
        count = _between(rng, 1e9, 70e9)

        def state(at: int) -> footprint.Parts:
            return footprint.training_state(count, Plan(data=ranks, zero=at))

        right, adam = sum(state(stage).values()), state(stage)["optimiser"]
        floored = count * [16, 4 + 12 // ranks, 2 + 14 // ranks, 16 // ranks][stage]
        mistakes = [
            (floored, "`//` rounds a share of the bytes down to a whole number. Use `/`."),
            (right - adam / 3, "Besides its two averages, Adam keeps an fp32 copy of the weights."),
            (right - 2 * adam / 3, "Adam keeps three fp32 numbers for each parameter."),
            (right - state(stage)["gradients"], "Each parameter has a gradient too."),
            *(
                (sum(state(other).values()), f"That is stage {other}, which shards {what}.")
                for other, what in enumerate(
                    ("nothing", "the optimiser", "gradients too", "all three")
                )
            ),
        ]
        inputs = {"parameters": count, "ranks": ranks, "stage": stage}
        keeps = "Each stage shards one more thing, and all that the stage before it did."
        return Case(f"stage {stage} on {ranks} ranks", inputs, Expected(right, mistakes, keeps))

    return [case(0, 8), case(1, 32), case(2, 64), case(3, 6)]


def shards(rng: Generator) -> list[Case]:
    def case(layers: int, tensor: int, pipeline: int, stage: int) -> Case:
        norm = 64 * _between(rng, 16, 64)
        matrices, table = norm * 8 * _between(rng, 2000, 5000), norm * 8 * _between(rng, 6000, 9000)
        own, layer = len(range(stage, layers, pipeline)), matrices // tensor + 2 * norm
        is_last = stage == pipeline - 1
        norms, tables = 2 * own + is_last, (stage == 0) + is_last
        right = (own * matrices + tables * table) // tensor + norms * norm
        even = (layers * (matrices + 2 * norm) + 2 * table + norm) // (tensor * pipeline)
        copied = "Norms are not split: every tensor rank keeps a whole copy."
        mistakes = [
            (even, "That is an even share. But norms are copied, and the tables sit at the ends."),
            (right - 2 * own * (norm - norm // tensor), copied),
            (right - norms * (norm - norm // tensor), copied),
            (
                right + tables * (table - table // tensor),
                "The tables are split by tensor rank too.",
            ),
            (
                right - layer,
                "A layer is lost. If they do not divide, the first stages take one more.",
            ),
            (
                right + layer,
                "That is a layer too many. Only the first `layers % pipeline` get one more.",
            ),
            (right - own * norm, "Each layer has two norms."),
            (right - norm, "The last stage also has the last norm."),
            (
                right - table // tensor - is_last * norm,
                "The first stage has one table, and the last the other. A lone stage has both.",
            ),
        ]
        model = {
            "layers": layers,
            "matrices_in_a_layer": matrices,
            "one_norm": norm,
            "one_table": table,
        }
        inputs = {"model": model, "tensor": tensor, "pipeline": pipeline, "stage": stage}
        label = f"{layers} layers, tensor={tensor}, stage {stage} of {pipeline}"
        pieces = "Count this stage's layers first, and then what it has of the model's two ends."
        return Case(label, inputs, Expected(right, mistakes, pieces))

    return [
        case(*sizes)
        for sizes in (
            (8, 1, 1, 0),
            (12, 4, 3, 1),
            (12, 4, 3, 0),
            (12, 2, 3, 2),
            (30, 8, 4, 1),
            (30, 8, 4, 2),
        )
    ]
