#!/usr/bin/env python3
"""Compares the links check's bandwidth with ucx_perftest's, over shared memory and over TCP.

usage: link_bench.py CLUSTERSTRESS [UCX_PERFTEST] [REPEATS]

The two take turns on the same two CPUs, with the same message size. ucx_perftest listens on every interface, so all
of this runs in a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
CPUS = sorted(os.sched_getaffinity(0))[:2]


def ours(program: str, options: list[str]) -> tuple[float, int]:
    """GB/s, and the message size."""
    with tempfile.TemporaryDirectory() as folder:
        launch = ["taskset", "-c", ",".join(map(str, CPUS)), "mpirun", "--bind-to", "none", "-np", "2", program]
        run = ["--profile", "quick", "--checks", "links", "--time-scale", "2", "--output", folder, *options]
        subprocess.run([*launch, *run], env=ENVIRONMENT, check=True, capture_output=True)
        measurements = json.loads((Path(folder) / "report.json").read_text())["measurements"]
    sends = [each for each in measurements if each["labels"].get("direction") == "send"]
    size = max(int(each["labels"]["bytes"]) for each in sends)
    return median(each["value"] for each in sends if int(each["labels"]["bytes"]) == size), size


def theirs(perftest: str, transports: str, size: int, messages: int) -> float:
    environment = {**ENVIRONMENT, "UCX_TLS": transports}
    test = ["-t", "tag_bw", "-s", str(size), "-n", str(messages), "-w", str(messages // 4), "-f"]
    with subprocess.Popen([perftest, "-c", str(CPUS[0])], env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.2)
            client = [perftest, "127.0.0.1", "-c", str(CPUS[1]), *test]
            output = subprocess.run(client, env=environment, check=True, capture_output=True, text=True, timeout=60)
        finally:
            server.kill()
    overall_mib_s = float(output.stdout.split()[-3])
    return overall_mib_s * 2**20 / 1e9


def main(program: str, perftest: str = "ucx_perftest", repeats: str = "7") -> None:
    for name, options, transports in (("shared memory", [], "sm"), ("TCP", ["--ports", "lo"], "tcp")):
        turns = []
        for _ in range(int(repeats)):
            rate, size = ours(program, options)
            turns.append((rate, theirs(perftest, transports, size, int(0.4 * rate * 1e9 / size))))
        mine, peer = (median(column) for column in zip(*turns, strict=True))
        ratios = [rate / peer_rate for rate, peer_rate in turns]
        print(f"{name}, {size} bytes: {mine:.2f} GB/s, ucx_perftest {peer:.2f} GB/s")
        print(f"  ratio by turn: median {median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if "LINK_BENCH_ISOLATED" not in os.environ:
        inside = 'mount -t sysfs sysfs /sys && ip link set lo up && LINK_BENCH_ISOLATED=1 exec "$@"'
        os.execvp("unshare", ["unshare", "-rnm", "sh", "-c", inside, "sh", sys.executable, *sys.argv])
    main(*sys.argv[1:])
