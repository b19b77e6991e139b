"""What this machine can run, found without importing a framework or opening a device."""

import os
import shutil
import sys
from pathlib import Path

from labs.kit.lab import Lab

# How to get each package that a lab may need: pip's requirement, and where it has builds.
PACKAGES = {
    "torch": ("torch>=2.9", ("linux", "darwin", "win32")),
    "triton": ("triton>=3.6,<3.10", ("linux",)),
    "jax": ("jax>=0.7.2", ("linux", "darwin", "win32")),
}
SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
NO_FORK = "Checks run in forked processes, and Windows has no fork. Use WSL 2 or Colab."


def installable(package: str) -> bool:
    return sys.platform in PACKAGES[package][1]


def how_to_get(package: str) -> str:
    if installable(package):
        return f'Install it with `pip install "{PACKAGES[package][0]}"`.'
    system = SYSTEMS.get(sys.platform, sys.platform)
    return f"It has no build for {system}: use Colab, or Linux in a virtual machine."


def obstacle(lab: Lab) -> str | None:
    """Why this lab cannot be checked here, or None if it can."""
    if sys.platform == "win32":
        return NO_FORK
    reasons = [f"This lab needs {package}. {how_to_get(package)}" for package in lab.missing()]
    return " ".join(reasons) or None


def has_gpu() -> bool:
    """Whether an NVIDIA driver is present and not hidden. A child finds out the rest."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi") is not None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
