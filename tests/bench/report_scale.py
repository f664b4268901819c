"""Times `clusterstress report` on synthetic journals of a cluster, and of one a tenth its size.

python3 tests/bench/report_scale.py [NODES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import program
import synthetic

MOST_SECONDS = 30
MOST_BYTES = 2e9


def measure(nodes: int) -> tuple[float, int]:
    """Seconds and peak bytes, with a fault planted in one node of ten."""
    faulty = range(3, nodes * synthetic.GPUS, 10 * synthetic.GPUS)
    run = synthetic.Run(nodes, slow_gpus=frozenset(faulty[0::2]), slow_ports=frozenset(faulty[1::2]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = run.write(scratch)
        records = sum(journal.read_bytes().count(b"\n") for journal in (folder / "journals").iterdir())
        os.sync()
        start = time.monotonic()
        process = subprocess.Popen([program.PROGRAM, "report", folder], stdout=subprocess.DEVNULL)
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        if (folder / "drain.txt").read_text().split() != [run.host(rank) for rank in faulty]:
            sys.exit(f"the wrong nodes of {nodes} were blamed")
    peak_bytes = usage.ru_maxrss * 1024
    processor_s = usage.ru_utime + usage.ru_stime
    print(f"{nodes:6} nodes {records:9} records {seconds:6.1f} s ({processor_s:.1f} of CPU) {peak_bytes / 1e9:5.2f} GB")
    return seconds, peak_bytes


def main() -> None:
    nodes = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
    small, large = measure(round(nodes / 10)), measure(nodes)
    print(f"ten times the ranks: {large[0] / small[0]:.1f} times as long, {large[1] / small[1]:.1f} times the memory")
    if large[0] > MOST_SECONDS or large[1] > MOST_BYTES:
        sys.exit(f"over {MOST_SECONDS} s or {MOST_BYTES / 1e9:.0f} GB")


if __name__ == "__main__":
    main()
