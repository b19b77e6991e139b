"""Every test belongs to one lab, or is shared. `--lab` picks a set, and a worker gets a whole lab.

A lab's tests are its folder, and every case elsewhere that has the lab for a parameter.
"""

import pytest

from labs.kit.child import client
from labs.kit.errors import unknown
from labs.kit.lab import Lab, lab_names
from tools.project import ROOT

SHARED = "shared"
OWNERS = [*lab_names(), SHARED]


def pytest_addoption(parser):
    parser.addoption("--lab", help=f"Run one lab's tests, or with {SHARED!r} all the others.")


def pytest_configure(config):
    chosen = config.getoption("lab")
    if chosen is not None and chosen not in OWNERS:
        raise pytest.UsageError(str(unknown("lab", chosen, OWNERS)))


def folder_owner(path):
    return next((name for name in OWNERS if path.is_relative_to(ROOT / "tests" / name)), None)


def owner(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    names = [value.name for value in parameters.values() if isinstance(value, Lab)]
    names += [name for name in OWNERS if name == parameters.get("lab")]
    return folder_owner(item.path) or (names[0] if names else SHARED)


def pytest_ignore_collect(collection_path, config):
    """Another lab's folder would import its framework for nothing."""
    chosen = config.getoption("lab")
    return (chosen is not None and folder_owner(collection_path) not in (None, chosen)) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if chosen := config.getoption("lab"):
        config.hook.pytest_deselected(items=[item for item in items if owner(item) != chosen])
        items[:] = [item for item in items if owner(item) == chosen]
    items.sort(key=owner)
    if not config.pluginmanager.hasplugin("xdist"):
        return
    # One worker then starts each lab's fork server, and makes each shared file's fixtures.
    for item in items:
        if owner(item) == SHARED:
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
        elif not chosen:
            item.add_marker(pytest.mark.xdist_group(owner(item)))


def pytest_runtest_teardown(item, nextitem):
    """An idle server still holds its framework, which is hundreds of megabytes."""
    if nextitem is not None and owner(nextitem) != owner(item):
        client.stop_servers()
