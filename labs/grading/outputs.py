"""The output folder: what a run keeps for the next one, and never writing over a person's edits."""

import contextlib
import fcntl
import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from labs.kit.errors import UsageError
from labs.kit.files import keep_aside, require_format, write_whole

FORMAT = 2  # from 2 on, there is a ledger beside it


@dataclass
class Outputs:
    folder: Path
    secret: str = ""  # the seed of the inputs that learners have not seen
    written: dict[str, str] = field(default_factory=dict)  # each file's hash, as we left it
    kept: list[Path] = field(default_factory=list)
    is_changed: bool = False

    @property
    def state(self) -> Path:
        return self.folder / ".grading"

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        path = self.folder / name
        self.is_changed = True
        old = path.read_bytes() if path.exists() else None
        if old not in (None, data) and _hash(old or b"") != self.written.get(name):
            self.kept.append(keep_aside(path))
        if old != data:
            write_whole(path, data)
        self.written[name] = _hash(data)

    def remove(self, name: str) -> None:
        """Only if it is as we wrote it."""
        path = self.folder / name
        digest = self.written.pop(name, None)
        if path.exists() and _hash(path.read_bytes()) == digest:
            path.unlink()

    def save(self) -> None:
        fields = {"format": FORMAT, "secret": self.secret, "written": self.written}
        write_whole(self.state / "state.json", json.dumps(fields, indent=1))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Outputs]:
    outputs = Outputs(folder)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    outputs.state.mkdir(exist_ok=True, mode=0o700)
    with (outputs.state / "lock").open("a") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise UsageError(f"Another run is grading into {folder}.") from None
        _load(outputs)
        shutil.rmtree(outputs.state / "work", ignore_errors=True)
        for name in ("work", "verdicts"):
            (outputs.state / name).mkdir(exist_ok=True)
        try:
            yield outputs
        finally:
            if outputs.is_changed:
                outputs.save()
            shutil.rmtree(outputs.state / "work", ignore_errors=True)


def _load(outputs: Outputs) -> None:
    file = outputs.state / "state.json"
    if not file.exists():
        outputs.secret = secrets.token_hex(16)
        outputs.save()
        return
    try:
        fields = json.loads(file.read_bytes())
        require_format(fields, FORMAT, file)
        outputs.secret = fields["secret"]
        outputs.written = fields["written"]
    except (json.JSONDecodeError, UnicodeError, KeyError):
        raise UsageError(f"{file} is damaged. Delete it, and every check runs afresh.") from None
