"""Whose a file is, going by the name that Canvas or Moodle gave it in a bulk download."""

import re
from dataclasses import dataclass

# A typed or linked answer has no file id.
_FILE = r"(?:(?P<file>[1-9]\d*)_(?P<rest>.+)|(?P<typed>(?:text|link)\.html))"
# sortablename[_LATE]_userid_fileid_filename. A name may hold digits, but none between underscores.
_CANVAS = re.compile(
    r"(?P<name>(?:(?!_\d+_).)*?)(?P<late>_LATE|_late)?_(?P<number>[1-9]\d*)_" + _FILE
)
_ANONYMOUS = re.compile(r"(?P<name>)(?P<late>LATE_)?(?P<number>anon_[A-Za-z0-9]{5})_" + _FILE)
# Full Name_participantid_assignsubmission_file[_], as a folder or in front of the file's name.
_MOODLE = re.compile(r"(?P<name>.+)_(?P<number>\d+)_assignsubmission_[a-z]+_?(?P<rest>.*)")
# "ant_2027_11_12_a.ipynb" is a date, and must not make user 2027 of everyone.
_DATE = re.compile(r"_(20\d\d_\d\d?_\d\d?|\d\d?_\d\d?_20\d\d|20\d\d[01]\d[0-3]\d_\d{6})(?!\d)")


@dataclass(frozen=True)
class Account:
    service: str  # Canvas or Moodle
    number: str  # Canvas's user id or anonymous id; Moodle's participant id or group id
    name: str  # in a group assignment, the group's
    file: str = ""  # Canvas's id for the upload, which feedback must quote
    late: bool = False

    @property
    def key(self) -> str:
        return f"{self.service} {self.number}"

    @property
    def is_anonymous(self) -> bool:
        return self.number.startswith("anon_")


def split(filename: str) -> tuple[Account | None, str]:
    """The account, if the name shows one, and the name that the learner gave the file."""
    if found := _MOODLE.fullmatch(filename):
        return Account("Moodle", found["number"], found["name"]), found["rest"]
    found = _ANONYMOUS.fullmatch(filename) or _CANVAS.fullmatch(filename)
    if found and not _DATE.match(filename, found.end("name")):
        late = found["late"] is not None
        account = Account("Canvas", found["number"], found["name"], found["file"] or "", late)
        return account, found["rest"] or found["typed"]
    return None, filename
