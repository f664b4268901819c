#!/usr/bin/env python3
"""Runs `clusterstress burn` and gpu-burn in turn on the first GPU, in each of gpu-burn's three modes.

Usage: burn_beside_gpu_burn.py CLUSTERSTRESS GPU_BURN [SECONDS]
"""

import re
import statistics
import subprocess
import sys
from pathlib import Path

MODES = {"fp64": ["-d"], "fp32": [], "tf32": ["-tc"]}


def gflops(command, folder=None):
    """The median of the rates that a burn prints. gpu-burn's first includes its start, so that is left out."""
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    if "GPU 0: OK" not in output:
        sys.exit(f"{command[0]} did not pass:\n{output}")
    rates = [rate for count, rate in dict(re.findall(r"(\d+) \((\d+) Gflop/s\)", output)).items() if int(count) > 0]
    return statistics.median(int(rate) for rate in rates[1:] or rates)


def main(ours, theirs, seconds="15"):
    theirs = Path(theirs).resolve()
    print(f"{'TFLOP/s':8}{'ours':>8}{'gpu-burn':>10}{'ratio':>7}")
    for name, flags in MODES.items():
        # gpu-burn reports once for each lap of its memory, so it gets less. It looks for its kernel where it runs.
        peer = gflops([theirs, *flags, "-m", "15%", "-stts", "1", seconds], theirs.parent)
        own = gflops([ours, "burn", *flags, "-i", "0", seconds])
        print(f"{name:8}{own / 1000:8.1f}{peer / 1000:10.1f}{own / peer:7.3f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
