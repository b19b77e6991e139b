"""A benchmark's own flags. They use argparse, since Typer has none that takes several values."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from typing import NoReturn

from labs.kit.errors import UsageError


class Flags(ArgumentParser):
    def __init__(self, lab: str, description: str) -> None:
        super().__init__(lab, SUPPRESS, description, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See: labs bench {self.prog} --help")


def count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
    return int(text)


def rank_flags(lab: str) -> ArgumentParser:
    flags = Flags(lab, "This lab's own flags. Under torchrun, the ranks are torchrun's.")
    flags.add_argument(
        "--ranks", type=lambda text: count(text, 2), metavar="N", help="default: to fit the machine"
    )
    flags.add_argument("--cpu", action="store_true", help="use gloo, even with enough GPUs")
    return flags
