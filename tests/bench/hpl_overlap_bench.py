#!/usr/bin/env python3
"""Shows how much of HPL's traffic hides beneath its update, on two namespace hosts joined by a slow link. Needs root.

Each grid runs on a fast link and on the slow one. Without overlap, the slow run would take as long as the fast one
plus the time that its bytes need on the wire.
"""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import beds
import program

FAST_RATE = "100gbit"


def seconds_of(cluster, rate, grid, options):
    for host in ("node1", "node2"):
        cluster.rate(host, "mgmt0", rate)
    command = [
        *cluster.mpirun(),
        program.PROGRAM,
        "hpl",
        "--hpl-n",
        options.n,
        "--hpl-nb",
        options.nb,
        "--hpl-grid",
        grid,
    ]
    result = program.finish(program.start(command))
    if result.status != 0:
        raise RuntimeError(repr(result))
    print(" ", *re.findall(r"seconds on the first rank.*", result.stderr))
    return float(re.search(r"^W[RC].* (\S+) +\S+$", result.stdout, re.M).group(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=8000)
    parser.add_argument("--nb", type=int, default=128)
    parser.add_argument("--mbit", type=int, default=1000, help="the slow link's rate")
    parser.add_argument("--grids", nargs="+", default=["1x2", "2x1"])
    options = parser.parse_args()

    # Half the matrix crosses the link, as panels or as swapped rows, and the two hosts take turns to send it.
    wire = 64 * options.n**2 / 2 / (options.mbit * 1e6)
    with beds.netns_cluster(2) as cluster:
        for grid in options.grids:
            fast = seconds_of(cluster, FAST_RATE, grid, options)
            slow = seconds_of(cluster, f"{options.mbit}mbit", grid, options)
            hidden = 100 * (1 - (slow - fast) / wire)
            print(f"{grid}: fast {fast:.2f} s, slow {slow:.2f} s, on the wire {wire:.2f} s: {hidden:.0f}% hidden")


if __name__ == "__main__":
    main()
