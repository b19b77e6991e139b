"""The reader of compiled programs, on made-up TPU programs and on real ones for the CPU."""

import jax
import pytest

from labs.double_buffering.bench import experiments, hlo
from labs.kit.measure.jax_backend import jitted_loop

HBM = "f32[64,128]{1,0:T(8,128)}"
CHIP = "f32[64,128]{1,0:T(8,128)S(1)}"


def program(*lines):
    """Made up, in XLA's syntax. The helper's root must not be taken for the program's."""
    helper = f"%helper (p: f32[64,128]) -> f32[64,128] {{\n  ROOT %c = {HBM} copy(%p)\n}}\n"
    body = "\n  ".join([f"%x = {HBM} parameter(0)", *lines])
    return (
        f"HloModule m\n\nENTRY %main (x: f32[64,128]) -> f32[64,128] {{\n  {body}\n}}\n\n{helper}"
    )


def test_a_program_that_stays_in_hbm():
    text = program("%tile = f32[8,128]{1,0:T(8,128)S(1)} slice(%x)", f"ROOT %f = {HBM} fusion(%x)")
    assert (
        str(hlo.read(text, (64, 128)))
        == "no prefetch; no whole array is on the chip; the root is a fusion"
    )


def test_a_prefetch_an_array_on_the_chip_and_a_hidden_copy():
    text = program(
        f"%start = ({CHIP}, {HBM}, u32[]{{:S(2)}}) copy-start(%x), cross_program_prefetch_index=0",
        f"%done = {CHIP} copy-done(%start)",
        f"%y = {HBM} custom-call({CHIP} %done)",
        f"ROOT %out = {HBM} copy(%y)",
    )
    findings = hlo.read(text, (64, 128))
    assert findings == (True, ["start", "done"], "copy")
    assert "hidden copy" in str(findings)


def test_what_xla_really_makes_for_this_device():
    x = jax.numpy.ones((64, 128))
    once, looped = (
        hlo.read(fn.lower(x).compile().as_text(), x.shape)
        for fn in (experiments.xla, jitted_loop(experiments.xla, 4))
    )
    assert once == (False, [], "fusion")
    assert looped.root == "get-tuple-element"


def test_other_text_is_refused():
    with pytest.raises(ValueError, match="no ENTRY"):
        hlo.read(experiments.xla.lower(1.0).as_text(), ())
