"""Programs of the kinds that textbooks and tutorials have. Most check their own results."""

from pathlib import Path

import pytest

from labs.inspector import running
from tools.project import ROOT

FOLDER = Path(__file__).with_name("programs")
PROGRAMS = sorted(FOLDER.glob("*_*.*"))
REFUSED = {
    "cuda_grid_barrier": (16, "`cudaLaunchCooperativeKernel`"),
    "cuda_thrust_sort": (2, "`thrust/device_vector.h`"),
}
# Of the first launch that is not PyTorch's, worked out by hand: loaded, stored, least, FLOPs.
COSTS = {
    "cuda_vector_add": (8 * 50_000, 4 * 50_000, 12 * 50_000, 0),
    "cuda_nbody": (256 * 257 * 16, 256 * 4, 256 * 20, 0),
    "cuda_tensor_cores": (16 * 4 * 2 * 512, 4 * 64**2, 6 * 64**2, 2 * 64**3),
    "cupy_saxpy": (8000, 4000, 12_000, 0),
    "pallas_gather": (3 * 4096, 6 * 4096, 9 * 4096, 0),
    "pallas_matmul": (24 * 2 * 128**2, 2 * 256**2, 2 * 256 * (768 + 256), 2 * 256**2 * 384),
    "triton_vector_add": (8 * 100_003, 4 * 100_003, 12 * 100_003, 0),
    "triton_matmul_autotuned": (8 * 2 * 256**2, 2 * 256**2, 6 * 256**2, 2 * 256**3),
}


@pytest.mark.parametrize("file", PROGRAMS, ids=lambda file: file.stem)
def test_it_runs_unchanged_or_is_refused_by_name(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ranks = 2 if file.stem.startswith("torchrun") else None
    run = running.run(running.request_for(file, (), ranks, "H100"))
    if file.stem in REFUSED:
        line, name = REFUSED[file.stem]
        assert run.exit_code == 2 and run.refusal.line == line and name in str(run.refusal)
        return
    assert run.exit_code == 0, (run.refusal, run.findings.faults, run.findings.output)
    assert run.findings.launches
    if '"right' in file.read_text(encoding="utf-8"):
        assert run.findings.output.splitlines()[-1] == "right"
    if file.stem in COSTS:
        first = next(each for each in run.findings.launches if each.language != "torch")
        counted = first.bytes_loaded, first.bytes_stored, first.least_bytes, first.flops
        assert counted == COSTS[file.stem]


def test_the_docs_give_the_share_that_runs():
    page = (ROOT / "docs/inspect.md").read_text(encoding="utf-8")
    assert f"{len(PROGRAMS) - len(REFUSED)} of the {len(PROGRAMS)} run unchanged" in page
