"""A record is one benchmark run, with everything needed to audit it."""

import json
import statistics
import warnings
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from labs.kit.errors import UsageError
from labs.kit.files import require_format, write_whole

FORMAT = 1
CLOCKS = ("device", "host")


def by_clock(experiment: str, clock: str) -> str:
    """What an experiment is called in a record that has it by both clocks."""
    return experiment if clock == "device" else f"{experiment}, back to back"


@dataclass(frozen=True)
class Series:
    """The raw samples of one contender in one experiment."""

    experiment: str
    name: str
    method: str
    how: str  # the method in full, as it ran on this device
    seconds: list[float]
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Record:
    lab: str
    part: str
    date: str
    device: str
    platform: str  # cpu, gpu or tpu
    versions: dict[str, str]
    code: dict[str, str]  # by file, a hash of the code that was timed
    quick: bool
    series: list[Series]
    extras: dict[str, Any] = field(default_factory=dict)  # such as a profiler trace
    is_own: bool = False  # the learner's run, not the book's; not stored

    @property
    def label(self) -> str:
        name = self.device.removeprefix("NVIDIA ").removesuffix(" 80GB HBM3")
        return f"your {name}" if self.is_own else name

    @property
    def title(self) -> str:
        return self.label[0].upper() + self.label[1:]

    def select(self, experiment: str, **wanted: Any) -> list[Series]:
        """The experiment's series whose name, method and settings are as wanted."""
        return [
            series
            for series in self.series
            if series.experiment == experiment
            and wanted.items()
            <= ({"name": series.name, "method": series.method} | series.settings).items()
        ]

    def one(self, experiment: str, **wanted: Any) -> Series:
        found = self.select(experiment, **wanted)
        if len(found) != 1:
            raise LookupError(f"{len(found)} series match {experiment!r} with {wanted}.")
        return found[0]

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"format": FORMAT} | asdict(self)
        del fields["is_own"]
        return fields

    def save(self, folder: Path) -> Path:
        """Under a name with the time in it, so that no earlier run is written over."""
        stamp = self.date[:23].replace(":", "").replace("-", "")
        path = folder / f"{self.lab}-{self.part}-{stamp}.json"
        fields = self.as_json()
        series = ",\n".join(f"  {json.dumps(each)}" for each in fields.pop("series"))
        head = ",\n".join(f" {json.dumps(key)}: {json.dumps(fields[key])}" for key in fields)
        write_whole(path, f'{{\n{head},\n "series": [\n{series}\n ]\n}}\n')
        return path


def load(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        require_format(fields, FORMAT, path)
        del fields["format"]
        return Record(**fields | {"series": [Series(**each) for each in fields["series"]]})
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is not a whole record: {error}.") from None


def newest(folder: Path, lab: str, part: str) -> Record | None:
    """The latest readable run. A damaged one is passed over, with a warning."""
    for path in sorted(folder.glob(f"{lab}-{part}-*.json"), reverse=True):
        try:
            return load(path)
        except UsageError as error:
            warnings.warn(str(error), stacklevel=2)
    return None


def book_and_own(lab_folder: Path, own_folder: Path | None, part: str) -> list[Record]:
    """The record that ships with the lab, then the learner's own if they have one."""
    book = newest(lab_folder / "records", lab_folder.name, part)
    own = newest(own_folder, lab_folder.name, part) if own_folder else None
    return ([book] if book else []) + ([replace(own, is_own=True)] if own else [])


def shipped(lab_folder: Path, part: str) -> Record:
    return book_and_own(lab_folder, None, part)[0]
