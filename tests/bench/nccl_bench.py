#!/usr/bin/env python3
"""Compares `clusterstress nccl` with nccl-tests on the same GPUs, in alternating runs."""

import argparse
import statistics
import subprocess
from pathlib import Path


def bandwidths(command):
    """Each size's algorithm bandwidth over both halves of its row, from the times, which have more digits."""
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [line.split() for line in output.splitlines() if len(line.split()) == 13 and not line.startswith("#")]
    return {int(row[0]): 2 * int(row[0]) / (float(row[5]) + float(row[9])) / 1000 for row in rows}


def launch(ranks, shared, command):
    """NCCL puts two ranks on one GPU only if each poses as a host, and nccl-tests must be told which GPU that is."""
    pose = 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK NCCL_TESTS_DEVICE=0 exec "$@"'
    wrapper = ["sh", "-c", pose, "sh"] if shared else []
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks), *wrapper, *command]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clusterstress", help="the program")
    parser.add_argument("nccl_tests", type=Path, help="the folder of all_reduce_perf and the others, built with MPI=1")
    parser.add_argument("--operations", default="all_reduce,all_gather,reduce_scatter,broadcast,alltoall,sendrecv")
    parser.add_argument("--flags", default="-b 4K -e 64M -f 128 -n 10", help="given to both")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--share-gpus", action="store_true")
    options = parser.parse_args()

    print(f"{'operation':<16}{'bytes':>12}{'ours GB/s':>12}{'nccl-tests':>12}{'ratio':>8}")
    for operation in options.operations.split(","):
        ours = [options.clusterstress, "nccl", operation, *["--share-gpus"] * options.share_gpus]
        theirs = [options.nccl_tests.resolve() / f"{operation}_perf"]
        commands = [launch(options.ranks, options.share_gpus, each + options.flags.split()) for each in (ours, theirs)]
        runs = [[bandwidths(command) for command in commands] for _ in range(options.repeats)]
        for size in runs[0][0]:
            mine, peer = (statistics.median(run[side][size] for run in runs) for side in (0, 1))
            print(f"{operation:<16}{size:>12}{mine:>12.4g}{peer:>12.4g}{mine / peer:>8.3f}", flush=True)


if __name__ == "__main__":
    main()
