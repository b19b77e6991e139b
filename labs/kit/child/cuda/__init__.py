"""Run unmodified CUDA C++ on a CPU, and watch every access that it makes.

include/        what it is compiled against, in place of NVIDIA's headers
runtime/        what it is linked with: the threads, the checks and the counts
translation.py  rewrites CUDA's keywords and launches as C++, with `structs.py` for a g++ quirk
building.py     compiles and links it, and `compile_errors.py` rewords g++
running.py      starts it, and reads its records
emulator.py     launches an exercise's kernel, and `report.py` is what that returns
faults.py       says what went wrong, and `refusals.py` what could not be followed
"""
