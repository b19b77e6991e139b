"""The likely cause of an out-of-bounds access, or of one of Triton's own errors."""

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case
from labs.kit.judging.advice import with_advice
from labs.kit.judging.kernel_traces import explain_language, explain_mask
from labs.triton_matmul.exercises.shared.inputs import sizes

_LAUNCHERS_OWN = (
    "A kernel cannot see its launcher's variables. There are `tiles_m * tiles_n` tiles, and "
    "`tl.num_programs(0)` programs."
)
ADVICE = {
    "block must start a multiple": "Offsets count elements, not tiles.",
    "must be 16-byte aligned": "Each row must start on a multiple of 16 bytes.",
    "equal reduction dimensions": "The blocks do not fit together: a's is BLOCK_M×BLOCK_K, "
    "and b's is BLOCK_K×BLOCK_N.",
    "'float' object cannot be": "A grid takes whole numbers: use `triton.cdiv`, not `/`.",
    "name 'BLOCK_": 'Outside the kernel, the sizes are in a dict: `tile["BLOCK_M"]`.',
    **{
        f"`{side}` is not known until": "Take this tile's part, with a mask: a block's size "
        "cannot be m, n or k."
        for side in "mnk"
    },
    "invalid operands of type pointer": "A tensor arrives as a pointer. Add offsets to it, and "
    "`tl.load` the values.",
    "'dict' object has no attribute": "`tile` is a dict, and not a `Config`: "
    'write `tile["BLOCK_M"]`.',
    "load() got multiple values": "The corner is one list: `desc.load([row, column])`.",
    "`tiles` is not defined.": _LAUNCHERS_OWN,
    "`sms` is not defined.": _LAUNCHERS_OWN,
    "`programs` is not defined.": _LAUNCHERS_OWN,
}
SIDES = {"a": "mk", "b": "kn", "c": "mn", "bias": "n"}


def explain_matmul(case: Case, failure: Failure) -> str | None:
    if explained := explain_mask(failure):
        return explained
    if "tensor" in failure.facts:
        return f"{failure.message} {_why_out_of_bounds(case, failure)}".strip()
    return with_advice(failure, ADVICE) or explain_language(failure)


def _why_out_of_bounds(case: Case, failure: Failure) -> str:
    name = failure.facts["tensor"]
    if failure.facts["is_negative"]:
        return "The offset is negative. In a kernel, as in C, `%` keeps the sign: `-1 % 4` is -1."
    if "tile" not in case.inputs or name not in SIDES:
        return ""
    lengths = dict(zip("mnk", sizes(case), strict=True))
    tile = case.inputs["tile"]
    ragged = [side for side in SIDES[name] if lengths[side] % tile[f"BLOCK_{side.upper()}"]]
    if not ragged:
        return "A tile lies outside the matrix: check the grid, and which id goes with which side."
    tests = " and ".join(f"`< {side}`" for side in ragged)
    if failure.facts["is_masked"]:
        return f"The last tile overhangs. Check the offsets, and that the mask tests {tests}."
    return f"The last tile overhangs the edge, so this access needs a mask that tests {tests}."
