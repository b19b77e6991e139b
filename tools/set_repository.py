"""Say where the course is published. The Colab links and the first cells follow from it."""

import json
import re
from typing import Annotated

import typer

from labs.kit.errors import run_command
from tools.project import CONFIG, ROOT, repository_in
from tools.sync import files

_GITHUB = re.compile(r"(?:https://github\.com/|git@github\.com:)([\w.-]+/[\w.-]+?)(?:\.git)?/?")


def configured(config: str, url: str, branch: str) -> str:
    """The text of _config.yml with the new address. Its comments are kept."""
    found = _GITHUB.fullmatch(url)
    if url and not found:
        raise typer.BadParameter(f"{url!r} is not like https://github.com/OWNER/NAME.")
    if not re.fullmatch(r"[\w./-]+", branch):
        raise typer.BadParameter(f"{branch!r} is not the name of a branch.")
    address = f"https://github.com/{found[1]}" if found else ""
    setting = f"repository:\n  url: {json.dumps(address)}\n  branch: {json.dumps(branch)}\n"
    return re.sub(r"(?m)^repository:\n(?:  .*\n)+", setting, config)


def main(
    url: Annotated[str, typer.Argument(help='The GitHub address, or "" to clear it.')],
    branch: Annotated[str, typer.Option(help="The branch that Colab opens.")] = "main",
) -> None:
    config = configured(CONFIG.read_text(encoding="utf-8"), url, branch)
    stale = files.out_of_step(repository_in(config))
    for line in files.write(ROOT, {CONFIG: config} | stale):
        print(line)


if __name__ == "__main__":
    run_command(main)
