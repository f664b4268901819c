#!/usr/bin/env python3
"""Runs a soak, and prints rank 0's resident memory and the journals' size in each cycle."""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from sabotage import Job  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", default="30m")
    parser.add_argument("--ranks", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        options = ("--profile", "soak", "--duration", arguments.duration, "--stall-timeout", 600)
        job = Job(Path(scratch) / "run", arguments.ranks, *options).await_check("placement")
        journal = job.folder / "journals" / "rank-0.jsonl"
        status = Path(f"/proc/{job.pid(0)}/status")
        cycles = {}
        while job.process.poll() is None:
            try:
                resident_mib = int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) / 1024
                latest = json.loads(journal.read_text().splitlines()[-1])
            except (OSError, TypeError, ValueError):
                break
            samples = cycles.setdefault(latest["cycle"], {"resident_mib": []})
            # The workloads' buffers come and go; the links check has the fewest.
            if latest["check"] == "links":
                samples["resident_mib"].append(resident_mib)
            samples["journal_kib"] = journal.stat().st_size / 1024
            time.sleep(0.2)
        result = job.finish()
        print("cycle  rank 0's least resident MiB in links  its journal's KiB")
        for cycle, samples in cycles.items():
            print(f"{cycle + 1:5}  {min(samples['resident_mib'], default=0):36.1f}  {samples['journal_kib']:17.0f}")
        print(result.stdout)


if __name__ == "__main__":
    main()
