"""Attention for 16-bit inputs on Hopper, with each warp's work laid out by hand.

One program stays on each multiprocessor, split into three groups of four warps. A *loader* reads
the mask and starts the copies. Two *workers*, of 64 rows each, do the arithmetic: while one is in
its softmax, the other has the tensor cores. They never see a list of tiles, so a skipped tile
costs them nothing.

rings.py     the shared memory between loader and workers
loader.py    the loader, which is the same for all three kernels
scrubbing.py its second try, if padding holds a NaN
worker.py    what all workers do alike
ping_pong.py turns at the tensor cores, for the kernel that needs to be told
forward.py   backward.py   the kernels
launch.py    tile sizes and tensor descriptors
dialect.py   the imports from Gluon
"""
