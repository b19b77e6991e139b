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
    "transformers": ("transformers>=5.17,<6", ("linux", "darwin", "win32")),
    "jax": ("jax>=0.7.2", ("linux", "darwin", "win32")),
}
SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
GOOGLE_PCI_ID = "0x1ae0"  # its virtual network cards have this too
TPU_PCI_IDS = ("0x005e", "0x0062", "0x0063", "0x006f", "0x0076")  # v4, v5p, v5e, v6e and 7x
NO_FORK = "Checks run in forked processes, and Windows has no fork. Use WSL 2 or Colab."


def installable(package: str, platform: str | None = None) -> bool:
    return (platform or sys.platform) in PACKAGES[package][1]


def how_to_get(package: str) -> str:
    if installable(package):
        return f'Install it with `pip install "{PACKAGES[package][0]}"`.'
    system = SYSTEMS.get(sys.platform, sys.platform)
    return f"It has no build for {system}: use Colab, or Linux in a virtual machine."


def is_supported(lab: Lab, platform: str | None = None) -> bool:
    """Whether all that the lab needs can be had on a system: by default, this one."""
    if lab.emulates_cuda and (platform or sys.platform) != "linux":
        return False
    return all(installable(package, platform) for package in lab.needs)


def emulator_obstacle() -> str | None:
    """Why CUDA C++ cannot be run on this CPU, or None if it can."""
    if sys.platform != "linux":
        return "CUDA C++ is emulated on Linux only: use Colab, or Linux in a virtual machine."
    if missing := [name for name in ("g++", "nm", "addr2line") if shutil.which(name) is None]:
        return (
            f"Running CUDA C++ on a CPU needs {missing[0]}. Install it with "
            "`sudo apt install g++`, or on Fedora `sudo dnf install gcc-c++`. Colab has it already."
        )
    return None


def obstacle(lab: Lab) -> str | None:
    """Why this lab cannot be checked here, or None if it can."""
    if sys.platform == "win32":
        return NO_FORK
    reasons = [f"This lab needs {package}. {how_to_get(package)}" for package in lab.missing()]
    if lab.emulates_cuda and (reason := emulator_obstacle()):
        reasons.append(reason)
    return " ".join(reasons) or None


def has_gpu() -> bool:
    """Whether an NVIDIA driver is present and not hidden. A child finds out the rest."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi") is not None


def has_tpu(devices: Path = Path("/sys/bus/pci/devices")) -> bool:
    """Whether one is on the PCI bus, which is also how JAX decides to look for it."""
    return any(
        vendor.read_text().strip() == GOOGLE_PCI_ID
        and vendor.with_name("device").read_text().strip() in TPU_PCI_IDS
        for vendor in devices.glob("*/vendor")
    )


def has_accelerator(lab: Lab) -> bool:
    return has_tpu() if lab.accelerator == "TPU" else has_gpu()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
