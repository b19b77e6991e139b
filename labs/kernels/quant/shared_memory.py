"""Uses of shared memory for which Gluon has no public way. Only this file reaches past it.

Gluon's asynchronous copies drop their eviction policy, and waiting for one stops the whole program.
The ones here are PTX. They name a place by its offset in bytes from the start of the program's
shared memory, so the kernel must allocate that much, and use it for nothing else meanwhile.
"""

from labs.kernels.flash.hopper.dialect import constexpr_function, gl, jit

PIECE = gl.constexpr(16)  # the bytes that a thread copies or loads at once


@jit
def viewed_as(block, DTYPE: gl.constexpr, SHAPE: gl.constexpr, LAYOUT: gl.constexpr):
    return block._reinterpret(DTYPE, SHAPE, LAYOUT)


@jit
def start_copy(places, pointers, is_wanted, EVICT_FIRST: gl.constexpr = False):
    """One piece from each pointer."""
    operands = [places, pointers.to(gl.int64), is_wanted.to(gl.int32)]
    gl.inline_asm_elementwise(_copy_ptx(EVICT_FIRST), "=r,r,l,r", operands, gl.int32, False, 1)


@jit
def commit_copies():
    """Make a batch of the copies that this thread has started since the last."""
    gl.inline_asm_elementwise("cp.async.commit_group;", "=r", [], gl.int32, False, 1)


@jit
def wait_for_copies(PENDING: gl.constexpr):
    """Until only this thread's newest `PENDING` batches can still be on their way."""
    gl.inline_asm_elementwise(_wait_ptx(PENDING), "=r", [], gl.int32, False, 1)


@jit
def load_pieces(places, DTYPE: gl.constexpr):
    """The layout of `places` must give a thread whole pieces."""
    IN_A_PIECE: gl.constexpr = 8 * PIECE // DTYPE.primitive_bitwidth
    PTX: gl.constexpr = _at_offset("$4", "ld.shared.v4.b32 {$0, $1, $2, $3}, [at];")
    REGISTERS: gl.constexpr = _four_registers_from(IN_A_PIECE)
    return gl.inline_asm_elementwise(PTX, REGISTERS, [places], DTYPE.value, False, IN_A_PIECE)


@jit
def load_bfloat16(places):
    """As float32, of which a bfloat16 is the upper half."""
    PTX: gl.constexpr = _at_offset("$1", "ld.shared.u16 $0, [at]; shl.b32 $0, $0, 16;")
    return gl.inline_asm_elementwise(PTX, "=r,r", [places], gl.float32, False, 1)


@constexpr_function
def _at_offset(offset, instructions):
    return f"{{ .reg .b32 at; mov.u32 at, global_smem; add.u32 at, at, {offset}; {instructions} }}"


@constexpr_function
def _copy_ptx(evict_first):
    # The `min` changes no address. It keeps ptxas 12.8 from folding the `add` into a copy that has
    # a policy, which makes an illegal instruction: github.com/IST-DASLab/marlin/issues/44.
    with_policy = """.reg .b64 policy;
        createpolicy.fractional.L2::evict_first.b64 policy, 1.0;
        min.u32 at, at, 0xFFFFFF;
        @wanted cp.async.cg.shared.global.L2::cache_hint [at], [$2], 16, policy;"""
    plain = "@wanted cp.async.cg.shared.global [at], [$2], 16;"
    copy = with_policy if evict_first else plain
    return _at_offset("$1", f".reg .pred wanted; setp.ne.s32 wanted, $3, 0; {copy}")


@constexpr_function
def _wait_ptx(pending):
    return f"cp.async.wait_group {pending};"


@constexpr_function
def _four_registers_from(inputs):
    return ",".join(["=r"] * 4 + ["r"] * inputs)
