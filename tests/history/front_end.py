"""A notebook front end and its kernel, small enough to restart a thousand times in one process.

It runs a handout's real cells. tests/test_notebook.py does a few days' work in a real kernel.
"""

import copy
import json
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import IPython

from labs.kit import quantities
from labs.kit.errors import UsageError
from labs.kit.storage.identity import Identity
from labs.kit.workspace import Workspace

# What the kernel can see: the notebook as it is in the browser, as last saved, or nothing.
KINDS = ("colab", "jupyter", "blind")


class FrontEnd:
    def __init__(self, lab, notebook, kind, monkeypatch):
        self.lab = lab
        self.cells = [cell for cell in copy.deepcopy(notebook)["cells"] if _is_work(cell)]
        self.kind = kind
        self.shown = []
        monkeypatch.setattr(IPython, "get_ipython", lambda: self.shell)
        if kind == "colab":
            for name in ("google.colab", "google.colab._message", "google.colab.files"):
                module = ModuleType(name)
                module.blocking_request = lambda *_, **__: {"ipynb": self.contents()}
                module.download = lambda path: None
                monkeypatch.setitem(sys.modules, name, module)
        self.restart()
        self.save()

    def contents(self):
        return json.loads(json.dumps({"cells": self.cells}))

    def save(self):
        Path("mine.ipynb").write_text(json.dumps(self.contents()))

    def restart(self):
        self.hooks = []
        self.shell = SimpleNamespace(
            kernel=object(),
            execution_count=0,
            user_ns={"__session__": "mine.ipynb"} if self.kind == "jupyter" else {},
            display_pub=SimpleNamespace(publish=lambda data: self.shown.append({"data": data})),
            events=SimpleNamespace(register=lambda name, hook: self.hooks.append(hook)),
        )

    def lose_disk(self):
        shutil.rmtree("work", ignore_errors=True)

    def cell(self, pattern):
        return next(cell for cell in self.cells if re.search(pattern, "".join(cell["source"])))

    def edit(self, pattern, new):
        cell = self.cell(pattern)
        cell["source"] = re.sub(pattern, lambda _: new, "".join(cell["source"]))
        return cell

    def write(self, exercise, source):
        magic = f"%%writefile work/{self.lab.name}/{exercise.filename}"
        return self.edit(rf"(?s){re.escape(magic)}.*", f"{magic}\n{source.rstrip()}")

    def predict(self, exercise, identity, factor=1):
        question = Identity(*identity).pose(exercise)
        typed = quantities.show(question.answer * factor, question.unit)
        call = f'lab.predict("{exercise.question_name}", '
        return self.edit(rf'{re.escape(call)}".*"\)', f'{call}"{typed}")')

    def run(self, cell):
        """Returns what it showed, as text."""
        source = "".join(cell["source"])
        self.shown = cell["outputs"] = []
        for hook in self.hooks:
            hook(SimpleNamespace(raw_cell=source))
        try:
            self._execute(source)
        except (NameError, FileNotFoundError, UsageError) as error:
            cell["outputs"].append({"data": {"text/plain": repr(error)}})
        return "\n".join(output["data"]["text/plain"] for output in cell["outputs"])

    def run_all(self):
        return [self.run(cell) for cell in self.cells if "HAND_IN" not in "".join(cell["source"])]

    def _execute(self, source):
        first, _, body = source.partition("\n")
        if first.startswith("%%writefile"):
            Path(first.split()[-1]).write_text(body.removesuffix("\n") + "\n")
            return
        if "lab.setup(" in source:  # its import is cached, and a new kernel's would not be
            self.shell.user_ns.setdefault("lab", Workspace(self.lab))
            source = re.sub(r"from labs import \w+ as lab", "", source)
        exec(source, self.shell.user_ns)


def _is_work(cell):
    calls = r"%%writefile|lab\.(setup|predict|check|submit)\("
    return cell["cell_type"] == "code" and re.search(calls, "".join(cell["source"]))
