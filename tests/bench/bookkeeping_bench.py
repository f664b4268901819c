#!/usr/bin/env python3
"""What the program's own bookkeeping costs each rank as a job grows, and what that comes to at 32,768 ranks.

Runs `health` and `links` on namespace hosts of 8 ranks each, which needs root. Those checks move their test data
without MPI, so every MPI message that is counted is bookkeeping.
"""

import argparse
import math
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import footprint  # noqa: E402
import program  # noqa: E402
from beds import netns_cluster  # noqa: E402

RANKS_PER_HOST = 8
MODELLED_RANKS = 32768
FIGURES = ("sockets", "peers", "messages", "sent_bytes", "received_bytes", "journal_bytes")
NETWORKS = {"1 Gb/s Ethernet": (100e-6, 0.11e9), "25 Gb/s TCP": (30e-6, 2e9), "InfiniBand": (3e-6, 10e9)}


def as_separate_machines(executable, scratch):
    """Ranks tell machines apart by the kernel's boot id, which all namespace hosts would otherwise share."""
    wrapper = scratch / "on-own-machine"
    wrapper.write_text(f"""#!/usr/bin/env -S unshare --mount sh
        host=$(hostname)
        printf '00000000-0000-0000-0000-%012d\\n' "${{host#node}}" >{scratch}/boot-id.$$
        mount --bind {scratch}/boot-id.$$ /proc/sys/kernel/random/boot_id || exit
        exec {Path(executable).resolve()} "$@"
        """)
    wrapper.chmod(0o755)
    return wrapper


def measure(executable, ranks):
    options = ("--checks", "health,links", "--stall-timeout", 600, "--time-scale", 4)
    with netns_cluster(ranks // RANKS_PER_HOST) as cluster, tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch, "site.toml")  # The hosts share two cores, so their speeds mean nothing.
        site.write_text("[limits]\nlinks.below_peers_percent = 100\n")
        options += ("--config", site)
        wrapper = as_separate_machines(executable, Path(scratch))
        return footprint.measure(cluster, ranks, Path(scratch), *options, executable=wrapper)


def print_row(name, ranks, costs):
    cells = [f"{max(values):,} ({statistics.median(values):,.0f})" for values in map(vars(costs).get, FIGURES)]
    print(f"| {name} | {ranks} | " + " | ".join(cells) + " |", flush=True)


def extrapolate(costs_by_ranks, figure, growth):
    """The worst rank's figure at MODELLED_RANKS, from a straight line through it against growth(ranks)."""
    worst = [max(getattr(costs, figure)) for costs in costs_by_ranks.values()]
    slope, intercept = statistics.linear_regression([growth(ranks) for ranks in costs_by_ranks], worst)
    return slope * growth(MODELLED_RANKS) + intercept


def print_model(costs_by_ranks):
    """The worst rank is a tree's root. It sends a message for each level, so its count is also the critical path."""
    messages = extrapolate(costs_by_ranks, "messages", math.log2)
    sent = extrapolate(costs_by_ranks, "sent_bytes", lambda ranks: ranks * math.log2(ranks))
    received = extrapolate(costs_by_ranks, "received_bytes", lambda ranks: ranks)
    print(f"\nAt {MODELLED_RANKS:,} ranks, the worst rank sends {messages:,.0f} messages and {sent / 1e6:.0f} MB,")
    print(f"and receives {received / 1e6:.0f} MB. With each message waiting for an answer, that takes:")
    for name, (latency_s, bytes_per_s) in NETWORKS.items():
        seconds = 2 * messages * latency_s + (sent + received) / bytes_per_s
        print(f"  {seconds:5.2f} s on {name} ({latency_s * 1e6:.0f} us, {bytes_per_s / 1e9} GB/s)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[16, 32, 64, 128])
    parser.add_argument("--baseline", help="another build of the program, to run at each size too")
    arguments = parser.parse_args()

    print("The worst rank, and in brackets the median.\n| Build | Ranks | " + " | ".join(FIGURES) + " |")
    costs_by_ranks = {}
    for ranks in arguments.ranks:
        costs_by_ranks[ranks] = measure(program.PROGRAM, ranks)
        print_row("this", ranks, costs_by_ranks[ranks])
        if arguments.baseline:
            print_row("baseline", ranks, measure(arguments.baseline, ranks))
    if len(costs_by_ranks) > 1:
        print_model(costs_by_ranks)


if __name__ == "__main__":
    main()
