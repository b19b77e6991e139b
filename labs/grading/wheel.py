"""Pack the running copy of the course as a wheel, so that learners get exactly this edition."""

import base64
import hashlib
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Iterable
from importlib import metadata

from labs import __version__
from labs.grading.chapters import untouched
from labs.kit.edition import edition, package_files
from labs.kit.errors import UsageError
from labs.kit.lab import PACKAGE_FOLDER, all_labs

DISTRIBUTION = "predict_then_measure"


def zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    """With no dates in it, so that the same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files:
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, without which the mode is ignored
            member.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def filename() -> str:
    return f"{DISTRIBUTION}-{__version__}-py3-none-any.whl"


def build() -> bytes:
    """Build tools need the source tree, and an instructor may have only the installed package."""
    files = {
        path.relative_to(PACKAGE_FOLDER.parent).as_posix(): path.read_bytes().replace(
            b"\r\n", b"\n"
        )
        for path in package_files()
    }
    stem = f"{DISTRIBUTION}-{__version__}"
    for lab in all_labs():
        name = f"{stem}.data/data/share/predict-then-measure/{lab.chapter_name}"
        files[name] = json.dumps(untouched(lab)).encode()
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in _about().items()}
    record = [f"{name},sha256={_digest(data)},{len(data)}" for name, data in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "\n".join(
        [*record, f"{stem}.dist-info/RECORD,,\n"]
    ).encode()
    return zipped(files.items())


def _about() -> dict[str, str]:
    for installed in metadata.distributions(name=DISTRIBUTION):
        if text := installed.read_text("METADATA"):
            names = ("entry_points.txt", "licenses/LICENSE")
            return {name: installed.read_text(name) or "" for name in names} | {
                "METADATA": _with_todays_dependencies(text),
                "WHEEL": f"Wheel-Version: 1.0\nGenerator: labs {edition()}\n"
                "Root-Is-Purelib: true\nTag: py3-none-any\n",
            }
    raise UsageError("The course is not installed. In its folder, run `pip install .` first.")


def _with_todays_dependencies(about: str) -> str:
    """A clone that was pulled since it was installed may import more than its metadata lists."""
    file = PACKAGE_FOLDER.parent / "pyproject.toml"
    settings = tomllib.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    project = settings.get("project", {})
    if project.get("name") != DISTRIBUTION.replace("_", "-"):
        return about
    headers, _, description = about.partition("\n\n")
    kept = re.sub(r"\nRequires-Dist: (?!.*extra ==).*", "", headers)
    needs = "".join(f"\nRequires-Dist: {each}" for each in project["dependencies"])
    return f"{kept}{needs}\n\n{description}"


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
