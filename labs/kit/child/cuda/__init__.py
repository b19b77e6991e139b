"""Run an unmodified CUDA C++ kernel on a CPU, and watch every access that it makes.

include/      what the kernel is compiled against, in place of NVIDIA's headers
runtime/      what it is linked with: the threads, the checks and the counts
building.py   compiles and links it, and rewords the compiler's errors
emulator.py   launches it
report.py     what a launch returns
faults.py     says what went wrong
"""
