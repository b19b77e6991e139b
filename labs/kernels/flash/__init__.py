"""The inside of `labs.kernels.attention`. A good order to read it in:

portable/      the plain kernels, forward and backward, for any GPU and the interpreter
walk.py        which tiles a kernel visits, and which of their scores count
masks.py       a compiled mask, and the ways to make one
bits.py        the order of a packed row's bits
packing.py     the kernels behind `compile_mask`
hopper/        the same sums, arranged by hand for an H100
copies.py      small kernels that run before and after them
call.py        what a launcher is given
rows.py        pointers into [batch, seq, heads, dim]
softmax.py     the few lines of arithmetic that both sets of kernels share
passes.py      the choice of path, and what each pass allocates
operators.py   what autograd and `torch.compile` see
api.py         argument checks
"""
