"""What a mask costs our kernel across sizes, and how that kernel stands against its peers."""

from argparse import Namespace

from labs.attention_masks.bench import flags, tables
from labs.kit.measure.benchmarking import Part, Run


def sweep_part(quick: bool, options: Namespace) -> Run:
    from labs.attention_masks.bench import sweep  # imports torch and Triton

    return sweep.run(quick, options)


def peers_part(quick: bool) -> Run:
    from labs.attention_masks.bench import against_peers

    return against_peers.run(quick)


def launch_part(quick: bool) -> Run:
    from labs.attention_masks.bench import launch_cost

    return launch_cost.run(quick)


PARTS = {
    "sweep": Part(
        sweep_part,
        ("torch", "triton"),
        parser=flags.parser,
        report=tables.sweep_report,
    ),
    "peers": Part(peers_part, ("torch", "triton"), report=tables.peers_report),
    "launch": Part(launch_part, ("torch", "triton"), report=tables.launch_report),
}
