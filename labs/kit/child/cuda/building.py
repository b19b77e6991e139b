"""From a `.cu` file to a program for this CPU."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from labs.kit.child.cuda.compile_errors import LAUNCHER, compiler_error, first_line
from labs.kit.child.cuda.sources import INCLUDE, without_comments
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import OWN_WORK

RUNTIME = Path(__file__).with_name("runtime") / "main.cpp"
DYNAMIC = "emulator_dynamic_shared"
# With no optimisation, each access in the source is one call to the runtime, on any g++.
# addr2line names the wrong file for some lines in DWARF 5.
KERNEL_FLAGS = (
    *("-std=c++17", "-O0", "-gdwarf-4", "-fno-pie", "-nostdinc", "-fno-exceptions", "-fno-builtin"),
    *("-fsanitize=thread,bounds", "-fsanitize-coverage=trace-pc", "-fno-stack-protector"),
    *("-fno-threadsafe-statics", "-fno-extern-tls-init", "-ffp-contract=off"),
    *("-Werror=vla", "-Werror=return-type", "-Wno-narrowing", "-fdiagnostics-color=never"),
    *("-Werror=unused-value", "-Werror=empty-body"),  # legal, but never what was meant
)
RUNTIME_FLAGS = ("-std=c++17", "-O1", "-fno-pie", "-fno-omit-frame-pointer", "-ffp-contract=off")


@dataclass(frozen=True)
class SharedArray:
    name: str
    offset: int  # from the dynamic array
    bytes: int | None  # None if it is the dynamic one, whose size comes with the launch


@dataclass(frozen=True)
class Program:
    source: Path
    executable: Path
    shared: list[SharedArray]
    flags: list[int]  # their offsets; see runtime/hooks.h

    def lines(self, addresses: list[int]) -> dict[int, int | None]:
        """The source line of each call. What the runtime saw is the address after it."""
        calls = [hex(max(address - 1, 0)) for address in addresses]
        listing = _run("addr2line", "-a", "-i", "-e", self.executable, "0", *calls).stdout
        frames = re.split(r"(?m)^0x[0-9a-f]+$", listing)[2:]
        pairs = zip(addresses, frames, strict=True)
        return {address: first_line(self.source, text) for address, text in pairs}


@dataclass(frozen=True)
class _Symbol:
    name: str
    kind: str
    value: int
    size: int | None


def _run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"LC_ALL": "C"},  # we read the messages
    )


@cache
def runtime_object() -> bytes:
    """Kept in memory, so that a fork server compiles it once for all of its children."""
    with tempfile.TemporaryDirectory() as folder:
        done = _run("g++", *RUNTIME_FLAGS, "-c", RUNTIME, "-o", f"{folder}/runtime.o")
        if done.returncode != 0:
            raise RuntimeError(f"g++ cannot build the emulator: {' '.join(done.stderr.split())}")
        return Path(folder, "runtime.o").read_bytes()


def build(
    source: Path, kernel: str, parameters: Mapping[str, str], macros: Sequence[str], folder: Path
) -> Program:
    """`parameters` gives the type of each, such as `const float*` or `int`."""
    wanted = ", ".join(f"{kind} {name}" for name, kind in parameters.items())
    missing = Stop(f'Your file must define `extern "C" __global__ void {kernel}({wanted})`.')
    text = without_comments(source.read_text(encoding="utf-8"))
    _check_includes(text)
    unit = folder / "launcher.cpp"
    compiled = folder / "kernel.o"
    unit.write_text(_launcher(kernel, list(parameters.values())), encoding="utf-8")
    includes = ("-I", INCLUDE, "-include", "cuda_runtime.h", "-include", source)
    defines = [f"-D{macro}" for macro in macros]
    done = _run("g++", *KERNEL_FLAGS, *defines, *includes, "-c", unit, "-o", compiled)
    if done.returncode != 0:
        raise compiler_error(source, done.stderr) or missing
    symbols = _symbols(compiled)
    if kernel not in {symbol.name for symbol in symbols} or "__global__" not in text:
        raise missing

    # Every `extern __shared__` array is another name for the same memory.
    aliases = [each.name for each in symbols if each.kind == "TLS" and each.size is None]
    (folder / "runtime.o").write_bytes(runtime_object())
    executable = folder / "kernel"
    flags = [f"-Wl,--defsym={name}={DYNAMIC}" for name in aliases]
    done = _run("g++", "-no-pie", compiled, folder / "runtime.o", *flags, "-o", executable)
    if done.returncode != 0:
        name = re.findall(r"undefined reference to `([^'(]*)", done.stderr)
        what = f"`{name[0]}` is declared but never defined." if name else done.stderr[-300:]
        raise Stop(f"Your file does not link: {what}", first_line(source, done.stderr))
    return Program(source, executable, *_shared_memory(executable, aliases))


def has_dynamic_shared(text: str) -> bool:
    pattern = r"\bextern\b[^;{]*\b__shared__|\b__shared__[^;{]*\bextern\b"
    return re.search(pattern, without_comments(text)) is not None


def _check_includes(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if "<<<" in line:
            raise Stop("The checker launches your kernel. Leave out the host's code.", number)
        found = re.match(r'\s*#\s*(?:include\w*|import)\s*[<"]?([^>"]*)', line)
        if found and "solutions" in found[1]:
            raise Stop(OWN_WORK, number)
        if found and found[1] not in os.listdir(INCLUDE):  # noqa: PTH208
            raise Stop(
                f"`{found[1].strip()}` cannot be included. A kernel that is compiled at run time "
                "has no standard library, and needs none for `printf`, `min` or `fmaf`. The "
                "emulator has `cuda_fp16.h` and `mma.h`.",
                number,
            )


def _launcher(kernel: str, types: list[str]) -> str:
    """It steps over the stack that it has dirtied, so that the kernel's variables start as NaN."""
    types = [kind.removeprefix("const ") for kind in types]  # a store to it is caught later
    unpack = "".join(f"auto given{at} = ({kind})given[{at}]; " for at, kind in enumerate(types))
    arguments = ", ".join(f"given{at}" for at in range(len(types)))
    return (
        f'#line 1 "{LAUNCHER}"\n'
        f"static_assert(emulator::accepts<{', '.join(types)}>({kernel}));\n"
        f'extern "C" void emulator_launch(const long* given) {{ {unpack}\n'
        f"void* gap = __builtin_alloca(4096); {kernel}({arguments}); }}\n"
    )


def _symbols(file: Path) -> list[_Symbol]:
    symbols = []
    for line in _run("nm", "-C", "-f", "sysv", file).stdout.splitlines():
        columns = [column.strip() for column in line.split("|")]
        if len(columns) == 7:
            name, value, _, kind, size = columns[:5]
            symbols.append(
                _Symbol(name, kind, int(value or "0", 16), int(size, 16) if size else None)
            )
    return symbols


def _shared_memory(executable: Path, aliases: list[str]) -> tuple[list[SharedArray], list[int]]:
    thread_local = [symbol for symbol in _symbols(executable) if symbol.kind == "TLS"]
    origin = next(symbol.value for symbol in thread_local if symbol.name == DYNAMIC)
    arrays = [SharedArray(aliases[0], 0, None)] if aliases else []
    flags = []
    for symbol in thread_local:
        offset = symbol.value - origin
        if symbol.name.startswith(("guard variable", "__tls_guard")):
            flags.append(offset)
        elif symbol.size and symbol.name not in (DYNAMIC, *aliases):
            arrays.append(SharedArray(symbol.name.rpartition("::")[2], offset, symbol.size))
    return arrays, flags
