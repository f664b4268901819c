"""A verdict even when ranks hang or die."""

import contextlib
import json
import random
import shutil
import signal
import time
from pathlib import Path

import program
import pytest
from beds import netns_cluster
from sabotage import STALL_TIMEOUT_S, Job

pytestmark = pytest.mark.side_by_side

LONG_BURN = ("--checks", "burn", "--burn-seconds", 80)


def open_files(pid):
    """What each descriptor points at. The watchdog's own come and go."""
    targets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.add(str(descriptor.readlink()))
    return targets


@pytest.fixture
def burning(tmp_path):
    return Job(tmp_path / "run", 3, *LONG_BURN).await_check("burn")


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank_is_named_while_the_others_still_work(burning, rank):
    burning.signal(rank, signal.SIGSTOP)
    frozen_at = time.monotonic()
    result = burning.finish()
    assert time.monotonic() - frozen_at < STALL_TIMEOUT_S + 10
    assert (result.status, result.blamed()) == (1, {("rank.stalled", (rank,))}), result
    assert burning.rebuild().blamed() == result.blamed()


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_is_named_by_the_report_command(burning, rank):
    burning.signal(rank, signal.SIGKILL)
    burning.finish()
    result = burning.rebuild()
    assert (result.status, result.blamed()) == (1, {("rank.lost", (rank,))}), result


def test_a_rank_that_dies_amid_shared_memory_traffic_takes_no_partner_along(tmp_path):
    job = Job(tmp_path / "run", 3, "--checks", "links", "--time-scale", 20).await_check("links")
    time.sleep(1)
    job.signal(1, signal.SIGKILL)
    job.finish()
    result = job.rebuild()
    assert (result.status, result.blamed()) == (1, {("rank.lost", (1,))}), result


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_cancelled_job_leaves_a_partial_report_and_blames_nobody(burning, number):
    burning.process.send_signal(number)
    for stage in burning.finish, burning.rebuild:
        result = stage()
        assert (result.report["verdict"], result.report["complete"], result.blamed()) == ("incomplete", False, set())
        assert (result.folder / "passed.txt").read_text() == ""


def test_a_suspended_job_carries_on(tmp_path):
    job = Job(tmp_path / "run", 3, "--checks", "memory", "--time-scale", 0.5).await_check("memory")
    for number, pause_s in (signal.SIGSTOP, STALL_TIMEOUT_S + 3), (signal.SIGCONT, 0):
        assert all(job.signal(rank, number) for rank in range(3))
        time.sleep(pause_s)
    assert job.finish().report["complete"]


@pytest.mark.alone
def test_a_slow_but_living_rank_is_not_called_stalled(run):
    slow = ("--inject", "slow,rank=1,check=memory,by=90")
    result = run("--checks", "memory", "--stall-timeout", 2, *slow, ranks=3)
    assert result.report["complete"], result


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_blas_call_that_never_returns_names_its_rank(run, device):
    fault = {
        "LD_PRELOAD": program.BUILD / "libgemm_faults.so",
        "FAULT": "hang",
        "FAULT_RANK": 1,
        "FAULT_DEVICE": device,
    }
    where = ("--device", device, *(["--share-gpus"] if device == "gpu" else []))
    result = run(*LONG_BURN, *where, "--stall-timeout", STALL_TIMEOUT_S, ranks=2, environment=fault)
    assert (result.status, result.blamed()) == (1, {("rank.stalled", (1,))}), result


@pytest.mark.parametrize("check", ["hpl", "links", "collectives"])
def test_a_hang_between_transfers_names_its_rank_and_not_those_that_wait(run, check):
    options = ("--checks", check, "--device", "cpu", "--time-scale", 0.3, "--stall-timeout", STALL_TIMEOUT_S)
    result = run(*options, "--inject", f"hang,rank=2,check={check}", ranks=3)
    assert (result.status, result.blamed()) == (1, {("rank.stalled", (2,))}), result


def test_no_rank_listens_on_a_port(burning):
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    launchers, *ranks = (open_files(pid) for pid in [burning.process.pid, *map(burning.pid, range(3))])
    burning.process.terminate()
    burning.finish()
    assert listening & launchers, "mpirun's own port shows that one would be seen"
    assert not listening & set().union(*ranks)


def test_the_xid_behind_a_stall_is_reported(tmp_path):
    log = tmp_path / "kernel.log"
    log.write_text("")
    job = Job(tmp_path / "run", 3, *LONG_BURN, "--kernel-log", log, "--inject", "hang,rank=0").await_check("burn")
    log.write_text("[ 81.4] NVRM: Xid (PCI:0000:3b:00): 79, pid=0, GPU has fallen off the bus.\n")
    result = job.finish()
    assert result.blamed() == {("rank.stalled", (0,)), ("health.xid", ())}, result


def hanging_in(call):
    return {"LD_PRELOAD": program.BUILD / "libmpi_faults.so", "HANG_IN": call, "HANG_RANK": 1}


@pytest.mark.alone
def test_a_hang_in_mpi_init_names_its_rank(run, tmp_path):
    result = run("--stall-timeout", 1, ranks=3, environment=hanging_in("MPI_Init"))
    assert (result.status, result.blamed()) == (1, {("rank.stalled", (1,))}), result
    assert "MPI_Init" in result.findings()[0]["message"]
    assert list(tmp_path.iterdir()) == [result.folder]


@pytest.mark.alone
def test_a_hang_in_teardown_comes_after_the_report_and_ends(run):
    result = run("--checks", "health", "--stall-timeout", 2, ranks=2, environment=hanging_in("MPI_Finalize"))
    assert (result.report["verdict"], result.report["complete"]) == ("pass", True), result


@pytest.mark.parametrize("check", ["burn", "hpl", "collectives"])
def test_a_failed_device_sits_out_and_the_other_nodes_pass(tmp_path, check):
    with netns_cluster(3) as cluster:
        options = ("--checks", "burn,hpl,collectives", "--time-scale", 0.05, "--inject", f"error,rank=1,check={check}")
        result = cluster.run(tmp_path / "run", *options)
    assert result.blamed() == {("rank.device_error", (1,))}, result
    assert [node["verdict"] for node in result.report["nodes"]] == ["pass", "fail", "pass"], result


@pytest.mark.parametrize("host", [pytest.param("node1", marks=pytest.mark.full), "node3"])
def test_a_host_that_is_cut_off_is_named(tmp_path, host):
    with netns_cluster(3) as cluster:
        job = Job(tmp_path / "run", 6, *LONG_BURN, launcher=cluster.mpirun(6)).await_check("burn")
        cluster.cut(host, "mgmt0")
        job.await_exit_of_ranks(STALL_TIMEOUT_S + 10)
        cluster.mend(host, "mgmt0")  # mpirun itself waits for its daemon on that host.
        live = job.finish()
    assert live.report["verdict"] == "fail", live
    assert [(each["code"], each["hosts"]) for each in live.findings()] == [("rank.cut_off", [host])], live
    assert job.rebuild().blamed() == live.blamed()


@pytest.mark.parametrize("number,code", [(signal.SIGSTOP, "rank.stalled"), (signal.SIGKILL, "rank.lost")])
def test_journals_on_local_disks_are_judged_once_collected(tmp_path, number, code):
    # A relative folder and a working folder for each rank stand in for the hosts' own disks.
    disks = [tmp_path / f"disk{rank}" for rank in range(3)]
    for disk in disks:
        disk.mkdir()
    enter_disk = ["sh", "-c", f'cd {tmp_path}/disk$OMPI_COMM_WORLD_RANK && exec "$@"', "sh"]
    job = Job(disks[0] / "run", 3, *LONG_BURN, "--output", "run", launcher=[*program.mpirun(3), *enter_disk])
    job.await_check("burn").signal(2, number)
    job.finish()
    for disk in disks[1:]:
        shutil.copytree(disk / "run", job.folder / disk.name)
    result = job.rebuild()
    assert (result.status, result.blamed()) == (1, {(code, (2,))}), result


@pytest.mark.parametrize(
    "seed", [seed if seed < 5 else pytest.param(seed, marks=pytest.mark.full) for seed in range(100)]
)
def test_campaign(tmp_path, seed):
    """A random signal to a random rank, at a random moment of a random check."""
    dice = random.Random(seed)
    ranks = dice.choice([3, 4])
    rank = dice.randrange(ranks)
    number = dice.choice([signal.SIGSTOP, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGSEGV])
    checks = ",".join(
        dice.sample(["health", "burn", "memory", "kernels", "hpl", "links", "collectives", "train", "combined"], 2)
    )
    endless = ("--profile", "soak", "--duration", "200s", "--time-scale", 0.05, "--checks", checks)
    job = Job(tmp_path / "run", ranks, *endless).await_check("placement")
    time.sleep(dice.uniform(0, 2))
    assert job.signal(rank, number)
    job.finish()

    if (job.folder / "report.json").exists():
        live = json.loads((job.folder / "report.json").read_text())
        assert live["verdict"] != "pass"
        assert all(each["ranks"] == [rank] for each in live["findings"] if each["severity"] == "fail"), live["findings"]
    code = {signal.SIGSTOP: "rank.stalled", signal.SIGKILL: "rank.lost", signal.SIGSEGV: "rank.lost"}.get(number)
    result = job.rebuild()
    assert (result.status, result.blamed()) == ((1, {(code, (rank,))}) if code else (3, set())), (number, rank, result)
