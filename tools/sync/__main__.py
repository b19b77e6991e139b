"""Bring the notebooks, the pages and the lists of labs into step with their sources."""

from typing import Annotated

import typer

from labs.kit.errors import run_command
from tools.project import ROOT, repository
from tools.sync import files


def main(
    check: Annotated[bool, typer.Option(help="Change nothing; fail if out of step.")] = False,
) -> None:
    stale = files.out_of_step(repository())
    if check and stale:
        raise SystemExit("\n".join(f"Out of step: {path.relative_to(ROOT)}" for path in stale))
    for line in files.write(ROOT, stale):
        print(line)


if __name__ == "__main__":
    run_command(main)
