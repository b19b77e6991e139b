"""Where things are in the repository, and the one setting that says where it is published."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from labs.kit.lab import Lab

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / "_config.yml"


@dataclass(frozen=True)
class Repository:
    url: str  # empty until someone sets it
    branch: str


def repository() -> Repository:
    return repository_in(CONFIG.read_text(encoding="utf-8"))


def repository_in(config: str) -> Repository:
    setting = yaml.safe_load(config)["repository"]
    return Repository(setting["url"], str(setting["branch"]))


def chapter(lab: Lab) -> Path:
    return ROOT / "chapters" / lab.chapter_name


def chapter_source(lab: Lab) -> Path:
    return (ROOT / "chapters" / "source" / lab.chapter_name).with_suffix(".md")
