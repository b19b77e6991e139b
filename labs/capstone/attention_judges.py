"""Whether the model still gives its own logits, with the course's kernel and with packed rows."""

import numpy as np

from labs.capstone import cases, reference
from labs.capstone.small_llama import CONFIG, HEAD_SIZE
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import compare, is_close

LAYERS, HEADS = CONFIG["num_hidden_layers"], CONFIG["num_attention_heads"]
KV_HEADS = CONFIG["num_key_value_heads"]


def kernel_calls(seen: Seen) -> list[Seen]:
    return [call for call in seen["calls"] if call["name"] == "attention"]


def masks_made(seen: Seen) -> list[Seen]:
    return [call for call in seen["calls"] if call["name"] != "attention"]


def _require_the_kernel(seen: Seen) -> None:
    if not kernel_calls(seen):
        raise Mistake("The model ran, and the course's `attention` was never called.")
    for call in kernel_calls(seen):
        if call["q"][2] != HEADS:
            raise Mistake(
                f"The kernel got a q of {call['q']}, and took its {HEADS} heads for tokens. It "
                "wants [batch, seq, heads, dim].",
                call["line"],
            )


def plug_in(case: Case, seen: Seen) -> None:
    _require_the_kernel(seen)
    seed, scale, steps = (case.inputs[name] for name in ("seed", "scale", "steps"))
    tokens = seen["tokens"][0, :-1] if steps else seen["tokens"][0]
    real = np.append(case.inputs["real"][0] == 1, np.ones(max(steps - 1, 0), bool))
    causal, kept = np.tri(len(tokens), dtype=bool), slice(-(steps or real.sum()), None)

    def logits(sees: np.ndarray, scale: float = scale, heads_first: bool = False) -> np.ndarray:
        return reference.logits(seed, tokens, sees, scale, heads_first)[kept]

    usual = HEAD_SIZE**-0.5
    padding = "The tokens attend to the padding. Pass `attention_mask` on to the kernel."
    as_it_is = "True means “may see” on both sides, so pass the mask as it is."
    suspects = {
        "Each token sees those after it. With no padding, `attention_mask` is None, and being "
        "causal is left to you.": logits(real[None]),
        "Your result has the heads before the sequence. The layer wants [batch, seq, heads, dim], "
        "which is what the kernel gave you.": logits(causal & real, heads_first=True),
        "That is the usual scale of 1/√dim, and this model has its own. Pass `scaling` on.": logits(
            causal & real, usual
        ),
        padding: logits(causal),
        f"{padding} Pass `scaling` on too.": logits(causal, usual),
        "The scores are scaled twice. The kernel scales them itself.": logits(
            causal & real, scale=scale**2
        ),
        "The inputs have the right shape, but their heads and tokens are mixed up. `reshape` keeps "
        "the numbers in their old order. Swap the axes with `transpose`.": reference.logits(
            seed, tokens, causal & real, scale, reshaped=True
        )[kept],
        f"The tokens see only the padding. {as_it_is}": logits(causal & ~real),
        f"The tokens see only the padding and the future. {as_it_is}": logits(~(causal & real)),
    }
    got = seen["logits"][0, kept]
    want = logits(causal & real)
    if steps and not is_close(got, want):
        _blame_the_cache(seen)
    compare("logits", got, want, suspects, None)


def _blame_the_cache(seen: Seen) -> None:
    for call in kernel_calls(seen):
        queries = call["q"][1]
        if queries > 1 and call["unmasked_slots"]:
            raise Mistake(
                f"The kernel got a prompt of {queries} tokens and no mask, and "
                f"{call['unmasked_slots']} of its keys are a static cache's empty slots. With no "
                "mask and several queries, transformers means the first query to line up with "
                "the first key. In that case, keep only `k[:, :queries]` and `v[:, :queries]`.",
                call["line"],
            )
        if queries == 1 and call["k"][1] == 1:
            raise Mistake(
                "A new token got only one key, and it needs all that are in the cache. Cut the "
                "keys short only when there are several queries.",
                call["line"],
            )


def no_copies(case: Case, seen: Seen) -> str:
    for call in kernel_calls(seen):
        if call["k"][2] != KV_HEADS:
            raise Mistake(
                f"The kernel got {call['k'][2]} key heads, and the model has {KV_HEADS}. It shares "
                "them out by itself, so there is no need to copy the cache.",
                call["line"],
            )
    return f"The kernel gets the {KV_HEADS} key/value heads as they are."


def explain_attend(case: Case, failure: Failure) -> str | None:
    if "values to unpack" in failure.message and failure.line is None:
        return "`attend` must return two things: the result, and None."
    if failure.message.startswith("ValueError: the mask is for"):
        advice = "The mask is already as the kernel wants it, and it covers all the keys."
        return f"{failure.message} {advice}"
    return None


def explain_pack(case: Case, failure: Failure) -> str | None:
    if "list indices must be integers or slices, not NoneType" in failure.message:
        return "One of the row's three entries is a list. Make it a tensor, with `torch.tensor`."
    return None


def explain_documents(case: Case, failure: Failure) -> str | None:
    if "mask must be bool" in failure.message:
        return "The kernel got numbers in place of a mask. Make one with `document_mask(ids)`."
    if "ids must be a tensor of integers, not of torch.bool" in failure.message:
        return (
            "`document_mask` got booleans, and it needs a number for each document. Count the "
            "starts so far along each row."
        )
    return explain_attend(case, failure)


def pack(case: Case, seen: Seen) -> None:
    tokens = np.concatenate(case.inputs["documents"])
    places = cases.positions(tuple(map(len, case.inputs["documents"])))
    if (seen["input_ids"] == cases.IGNORED).any():
        raise Mistake(
            "`input_ids` has −100 in it. `labels = input_ids` gives one tensor a second name, so "
            "changing it changes both. Make a copy."
        )
    _same("input_ids", seen["input_ids"], tokens, {})
    mistakes = {
        "They run straight on. Each document starts again from 0.": np.arange(len(tokens)),
        "Places count from 0.": places + 1,
        "Those number the documents, and not the places within one.": np.cumsum(places == 0) - 1,
    }
    _same("position_ids", seen["position_ids"], places, mistakes)
    first, last = places == 0, np.roll(places == 0, -1)
    mistakes = {
        "A document's last token is asked to guess the next one's first.": tokens,
        "A document's last token is a fair thing to predict. It is the first that is "
        "not.": np.where(last, cases.IGNORED, tokens),
        "The model shifts the labels by one itself, so do not.": np.where(
            last, cases.IGNORED, np.roll(tokens, -1)
        ),
        "0 is a word like any other. Use `IGNORED`.": np.where(first, 0, tokens),
    }
    _same("labels", seen["labels"], np.where(first, cases.IGNORED, tokens), mistakes, skip=1)


def _same(
    name: str, got: np.ndarray, want: np.ndarray, mistakes: dict[str, np.ndarray], skip: int = 0
) -> None:
    """No guess is scored against a row's first label, so `skip` lets that one be anything."""
    if (got != want)[skip:].any():
        why = next(
            (text for text, mistake in mistakes.items() if (got == mistake)[skip:].all()), ""
        )
        raise Mistake(f"`{name}` is {got.tolist()}, and should be {want.tolist()}. {why}".strip())


def documents(case: Case, seen: Seen) -> None:
    _require_the_kernel(seen)
    positions = case.inputs["position_ids"]
    starts = positions == 0
    ids = starts.cumsum(1)
    wrong_ids = {
        "Tokens see the documents before their own. No mask keeps them apart.": 0 * ids,
        "Each token sees only itself. `document_mask` takes a run of equal ids for a document, "
        "and neither the positions nor the tokens come in runs.": positions,
        "A document's first token is cut off from the rest of it. Count the starts so far along "
        "each row, which is axis 1, and not just where they are.": starts,
        "Every row has the first row's documents.": ids[[0] * len(ids)],
    }

    def logits(ids: np.ndarray) -> np.ndarray:
        rows = zip(case.inputs["input_ids"], ids, positions, strict=True)
        return np.stack(
            [
                reference.logits(case.inputs["seed"], tokens, _sees(own), positions=places)
                for tokens, own, places in rows
            ]
        )

    suspects = {why: logits(each) for why, each in wrong_ids.items()}
    compare("logits", seen["logits"], logits(ids), suspects, None)


def _sees(ids: np.ndarray) -> np.ndarray:
    run = np.cumsum(np.diff(ids.astype(int), prepend=0) != 0)
    return np.tril(run[:, None] == run)


def one_small_mask(case: Case, seen: Seen) -> str:
    for call in seen["calls"]:
        if call["name"] == "compile_mask" or call.get("dense"):
            raise Mistake(
                "This mask was a matrix, with an entry for every pair of tokens. `document_mask` "
                "needs only an id for each token.",
                call["line"],
            )
    made = [call for call in masks_made(seen) if call["name"] == "document_mask"]
    if len(made) > 1:
        raise Mistake(
            f"The mask is made {len(made)} times. It is the same in every layer, so make it once, "
            "in `run`.",
            made[0]["line"],
        )
    if len(kernel_calls(seen)) > LAYERS:
        raise Mistake(
            f"The kernel is called {len(kernel_calls(seen))} times for {LAYERS} layers. One call "
            "can do all the documents."
        )
    return "One mask for all the layers, and no matrix."
