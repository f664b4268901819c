#!/usr/bin/env python3
"""HPL on CPU cores beside netlib's, as built into hpcc: the same N, ranks and BLAS, and each at its best NB."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import program

# netlib's usual best: a right-looking panel in Crout halves, one panel of look-ahead, a modified ring, mixed swaps.
VARIANTS = [1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8]
HPCC_ONLY = ["#", 0, 0, 0, 0]


def input_file(n, block_sizes, ranks):
    lines = ["", "", "HPL.out", 6, 1, n, len(block_sizes), " ".join(map(str, block_sizes)), 0, 1, 1, ranks, 16.0]
    return "".join(f"{line}\n" for line in [*lines, *VARIANTS, *HPCC_ONLY])


def launch(ranks, command, folder):
    process = program.start([*program.mpirun(ranks), *command], {"OPENBLAS_NUM_THREADS": 1}, folder)
    result = program.finish(process, timeout=3600)
    if result.status != 0:
        raise subprocess.SubprocessError(repr(result))
    return result.stdout + result.stderr


def best_of(name, output):
    scores = [(float(rate), nb) for nb, rate in re.findall(r"^WR\S+ +\d+ +(\d+) .* (\S+)$", output, re.M)]
    if output.count("PASSED") < len(scores) or not scores:
        raise subprocess.SubprocessError(f"{name} did not pass:\n{output}")
    print(f"{name:14}", ", ".join(f"NB {nb}: {rate:.1f}" for rate, nb in scores), "GFLOP/s", flush=True)
    return max(scores)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hpcc", nargs="?", help="the path of hpcc; without it, only this program runs")
    parser.add_argument("--n", type=int, default=8000)
    parser.add_argument("--nb", type=int, nargs="+", default=[128, 192, 256])
    parser.add_argument("--ranks", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hpccinf.txt").write_text(input_file(options.n, options.nb, options.ranks))
        if options.hpcc:
            printed = launch(options.ranks, [options.hpcc], folder)
            theirs = best_of("netlib", printed + (folder / "hpccoutf.txt").read_text())
        output = launch(options.ranks, [program.PROGRAM, "hpl", "hpccinf.txt"], folder)
    ours = best_of("clusterstress", output)
    print(*re.findall(r"N = .*DGEMM.*", output), sep="\n")
    if options.hpcc:
        print(f"ratio {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
