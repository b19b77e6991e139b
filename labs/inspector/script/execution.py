"""Run the script as `python FILE` would, and turn the way that it ends into a finding."""

import os
import sys
import threading
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from labs.inspector.findings import CannotRun, Fault, Findings, Request
from labs.inspector.script.frameworks import watching
from labs.kit.child.outcome import Stop


def execute(request: Request, findings: Findings) -> bool:
    """Whether it ran to its end. Raises `CannotRun` if that is no fault of its own."""
    path = str(request.file.resolve())  # before the script can change folder
    pid = os.getpid()
    try:
        with watching(request, findings):
            _run_as_main(request, path)
    except CannotRun as refusal:
        refusal.line = refusal.line or _line_of(refusal, path)
        raise
    except BaseException as error:
        if os.getpid() != pid:  # the script has forked
            raise
        if reason := _why_it_cannot_run(error):
            raise CannotRun(reason, _line_of(error, path)) from None
        if fault := _fault_of(error, path):
            findings.faults.append(fault)
            return False
    return True


def _run_as_main(request: Request, path: str) -> None:
    """Unlike `runpy`, this leaves the script in `sys.modules`, where pickle looks for classes."""
    script = ModuleType("__main__")
    script.__file__ = path
    script.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"] = script
    sys.argv = [str(request.file), *request.arguments]
    sys.path.insert(0, str(Path(path).parent))
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(script))
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not _outlasts_the_script(thread):
            thread.join()


def _outlasts_the_script(thread: threading.Thread) -> bool:
    """An executor's threads idle until Python itself exits."""
    manages_processes = type(thread).__module__.startswith("concurrent.")
    return thread.daemon or manages_processes or thread.name.startswith("ThreadPoolExecutor")


def _why_it_cannot_run(error: BaseException) -> str | None:
    """Some exceptions say more about this machine than about the script."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        if error.name.partition(".")[0] not in sys.modules:
            return f"The script needs `{error.name}`, which is not installed."
        return f"The script needs `{error.name}`, which the installed version does not have."
    if isinstance(error, Stop) and error.facts.get("not_covered"):
        return str(error)
    if isinstance(error, MemoryError):
        return f"The script needs more memory than this machine has. {error}".strip()
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "`input()` has nobody to ask. Pass the value as an argument, after `--`."
    return None


def _fault_of(error: BaseException, path: str) -> Fault | None:
    line = _line_of(error, path)
    if isinstance(error, SystemExit):
        return None if error.code in (None, 0) else exit_fault(error.code, line)
    if isinstance(error, SyntaxError) and error.filename == path:
        return Fault("compile_error", error.lineno, f"{type(error).__name__}: {error.msg}")
    if isinstance(error, Stop):
        return Fault(error.facts.get("fault", "exception"), error.line or line, str(error))
    detail = str(error).strip() or ("this `assert` is false." * isinstance(error, AssertionError))
    return Fault("exception", line, type(error).__name__ + (f": {detail}" if detail else ""))


def exit_fault(code: object, line: int | None) -> Fault:
    how = f"with code {code}." if isinstance(code, int) else f"saying: {code}"
    return Fault("exit", line, f"The script exited {how}")


def _line_of(error: BaseException, path: str) -> int | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == path), None)
