#!/usr/bin/env python3
"""Plants each kind of fault, and prints whether it was noticed, whether the right culprit was named, and how soon.

Then counts the false alarms over healthy runs. Needs the build that tests/run makes, and root for the rows with
several hosts. Rows that cannot run here are left out. Exits 1 after any miss or false alarm.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "support"))

import program  # noqa: E402
import pytest  # noqa: E402
from beds import netns_cluster, rdma_vm  # noqa: E402
from sabotage import Job  # noqa: E402


@dataclass
class Row:
    fault: str
    ran_on: str
    plant: Callable[[Path], program.Result]
    code: str
    culprit: dict  # Fields that the finding must have.


def run(folder, *options, **how):
    return program.command("--profile", "quick", "--output", folder / "run", *options, folder=folder / "run", **how)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def gemm_rows(device, ran_on, ranks):
    rank = ranks - 1

    def row(fault, kind, code, seconds=1, **settings):
        settings = {"RANK": rank, "DEVICE": device, **settings}
        environment = {"LD_PRELOAD": program.BUILD / "libgemm_faults.so", "FAULT": kind}
        environment |= {f"FAULT_{name}": value for name, value in settings.items()}
        options = ("--checks", "burn", "--device", device, "--precisions", "fp64", "--burn-seconds", seconds)
        options += ("--stall-timeout", 4)
        plant = lambda folder: run(folder, *options, ranks=ranks, environment=environment)  # noqa: E731
        return Row(f"GEMM: {fault}", ran_on, plant, code, {"ranks": [rank]})

    yield row("a high bit, once", "high_bit", "burn.wrong_result", AFTER_CALLS=9)
    yield row("the lowest bit, once", "low_bit", "burn.wrong_result", AFTER_CALLS=9)
    yield row("a NaN, once", "nan", "burn.wrong_result", AFTER_CALLS=9)
    yield row("one element always wrong", "always_wrong", "burn.wrong_result")
    yield row("results no longer written", "unwritten", "burn.wrong_result", AFTER_CALLS=9)
    yield row("a call that never returns", "hang", "rank.stalled", AFTER_CALLS=9)
    if device == "gpu":
        yield row("a failed call", "error", "rank.device_error", AFTER_CALLS=9)
        yield row("30% slower, with no peer", "slow", "burn.slow", seconds=3, PERCENT=30)
    else:
        yield row("40% slower", "slow", "burn.slow", seconds=2, PERCENT=40)


def drill(fault, ran_on, check, spec, code, ranks, *options):
    options = ("--checks", check, "--time-scale", 0.3, "--inject", f"{spec},rank={ranks - 1},check={check}", *options)
    return Row(fault, f"{ran_on}, drill", lambda f: run(f, *options, ranks=ranks), code, {"ranks": [ranks - 1]})


def signalled(fault, number, code):
    def plant(folder):
        job = Job(folder / "run", 3, "--checks", "burn", "--burn-seconds", 60).await_check("burn")
        job.signal(1, number)
        job.finish()
        return job.rebuild()

    return Row(fault, "CPU", plant, code, {"ranks": [1]})


def cpu_rows():
    yield from gemm_rows("cpu", "CPU", 2)
    yield drill("Host memory: a flipped bit", "CPU", "memory", "flip,bit=0", "memory.wrong_data", 3)
    yield drill("A core that disagrees", "CPU", "kernels", "flip,bit=0,site=core", "kernels.bad_core", 3)
    yield drill("A wrong sort", "CPU", "kernels", "flip,bit=0,site=sort", "kernels.wrong_result", 3)
    yield drill("HPL: corrupted updates", "CPU", "hpl", "flip,always", "hpl.wrong_answer", 4)
    yield drill("HPL: a slow rank", "CPU", "hpl", "slow,by=75", "hpl.slow_rank", 2)
    yield drill("Collectives: a flipped bit", "CPU", "collectives", "flip,bit=0", "collectives.wrong_data", 4)
    yield drill(
        "A flipped bit only under the combined load", "CPU", "combined", "flip,site=fp64", "burn.wrong_result", 3
    )
    yield drill("Links: a flipped bit", "TCP", "links", "flip,bit=0", "links.wrong_data", 2, "--ports", "lo")
    yield signalled("A frozen rank", signal.SIGSTOP, "rank.stalled")
    yield signalled("A killed rank", signal.SIGKILL, "rank.lost")
    hang = {"LD_PRELOAD": program.BUILD / "libmpi_faults.so", "HANG_IN": "MPI_Init", "HANG_RANK": 1}
    in_init = lambda folder: run(folder, "--stall-timeout", 2, ranks=3, environment=hang)  # noqa: E731
    yield Row("A hang in MPI_Init", "CPU", in_init, "rank.stalled", {"ranks": [1]})


def gpu_rows():
    yield from gemm_rows("gpu", "real GPU", 1)
    yield drill("GPU memory: a flipped bit", "real GPU", "memory", "flip,bit=0", "memory.wrong_data", 1)
    yield drill("PCIe: a damaged copy", "real GPU", "pcie", "flip,bit=0", "pcie.wrong_data", 1)
    yield drill("An SM that disagrees", "real GPU", "kernels", "flip,bit=0,site=sm", "kernels.bad_sm", 1)
    yield drill("HPL: a NaN", "real GPU", "hpl", "nan", "hpl.wrong_answer", 1)


def sensor_rows():
    def row(fault, file, value, code):
        def plant(folder):
            write_files(folder, {f"gpu1/{file}": value, "sys/empty": "", "log": ""})
            (folder / "gpu0").mkdir()
            environment = {"LD_PRELOAD": program.BUILD / "stand_in/libnvidia-ml.so.1", "STAND_IN_NVML": folder}
            sources = ("--sysfs-root", folder / "sys", "--kernel-log", folder / "log")
            return run(folder, "--checks", "health", "--device", "cpu", *sources, environment=environment)

        return Row(fault, "stand-in NVML", plant, code, {"component": "GPU 0000:02:00.0"})

    if (program.BUILD / "stand_in").exists():
        yield row("Uncorrected ECC errors", "ecc_uncorrected", "+1", "health.ecc_errors")
        yield row("A pending row remap", "remap_pending", "1", "health.row_remap_pending")
        yield row("A failed row remap", "remap_failed", "1", "health.row_remap_failed")
        yield row("Xid 48", "xid", "48", "health.xid")
        yield row("An NVLink down", "nvlinks_up", "17", "health.nvlink_down")
        yield row("NVLink errors", "nvlink_errors", "+100000", "health.nvlink_errors")
        yield row("PCIe replays", "pcie_replays", "+100000", "health.pcie_replays")


def fabric_rows():
    def row(fault, damage, code, culprit, hosts=5, options=()):
        def plant(folder):
            write_files(folder, {"topology.conf": "SwitchName=east Nodes=node[1-3]\nSwitchName=west Nodes=node[4-6]\n"})
            with netns_cluster(hosts, "400mbit") as cluster:
                damage(cluster)
                files = [word.format(folder) for word in options]
                return cluster.run(folder / "run", "--checks", "links", "--ports", "rail0,rail1", *files)

        return Row(fault, "shaped TCP", plant, code, culprit)

    def slow_leaf(cluster):
        for host in "node4", "node5", "node6":
            cluster.rate(host, "rail0", "200mbit")

    def cut_off(folder):
        with netns_cluster(3) as cluster:
            job = Job(folder / "run", 3, "--checks", "burn", launcher=cluster.mpirun()).await_check("burn")
            cluster.cut("node2", "mgmt0")
            job.await_exit_of_ranks(60)
            cluster.mend("node2", "mgmt0")
            return job.finish()

    def downed_port(folder):
        launch = f"mpirun --oversubscribe -np 2 {program.PROGRAM} --checks links --time-scale 0.1 --output run"
        ended = rdma_vm(f"ip link set roce1 down; {launch} --ports rxe0:1,rxe1:1", folder)
        return program.Result(ended.status, ended.stdout, ended.stderr, folder / "run")

    port = {"hosts": ["node3"], "component": "rail1"}
    yield row("A port 25% slow", lambda c: c.rate("node3", "rail1", "300mbit"), "links.slow_port", port)
    yield row("A port that drops everything", lambda c: c.cut("node3", "rail1"), "links.dead_port", port)
    leaf = {"hosts": [], "component": "west"}
    yield row("A slow leaf switch", slow_leaf, "links.bad_switch", leaf, 6, ("--switch-topology", "{}/topology.conf"))
    yield Row("A host cut off", "shaped TCP", cut_off, "rank.cut_off", {"hosts": ["node2"]})
    yield Row("An RDMA port that is down", "Soft-RoCE", downed_port, "links.dead_port", {"component": "rxe1:1"})


def score(row):
    """True unless the fault was missed or an innocent part was blamed."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        try:
            result = row.plant(Path(folder))
        except pytest.skip.Exception:
            return True
        seconds = time.monotonic() - started
        failures = result.findings("fail")
    noticed = any(each["code"] == row.code for each in failures)
    right = noticed and all(row.culprit.items() <= each.items() for each in failures)
    cells = [row.fault, row.ran_on, f"`{row.code}`" if noticed else "NO", "yes" if right else "NO", f"{seconds:.0f}"]
    print("|", " | ".join(cells), "|", flush=True)
    if not right:
        print(result, file=sys.stderr)
    return right


def count_false_alarms(runs):
    alarms = 0
    for number in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            result = run(Path(folder), "--time-scale", 0.25, ranks=(2, 3, 1, 6)[number % 4])
            if result.status != 0:
                alarms += 1
                print(result, file=sys.stderr)
    print(f"\nFalse alarms: {alarms} in {runs} healthy runs of every check.")
    return alarms


def main():
    groups = {"cpu": cpu_rows, "gpu": gpu_rows, "sensors": sensor_rows, "fabric": fabric_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=groups, help="default: all that this machine can run")
    parser.add_argument("--healthy", type=int, default=8, metavar="RUNS")
    arguments = parser.parse_args()
    usual = ["gpu"] if program.has_gpu() else ["cpu", "sensors", "fabric"]

    print("| Fault | Ran on | Noticed | Right culprit | Seconds |\n|---|---|---|---|---|")
    scores = [score(row) for name in (usual if arguments.only is None else arguments.only) for row in groups[name]()]
    return 0 if count_false_alarms(arguments.healthy) == 0 and all(scores) else 1


if __name__ == "__main__":
    sys.exit(main())
