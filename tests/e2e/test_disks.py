"""An output folder that fills up or hangs. The run must end, say so, print its verdict, and blame no healthy rank."""

import contextlib
import os
import signal
import subprocess
import time

import program
import pytest
from sabotage import STALL_TIMEOUT_S, Job

pytestmark = pytest.mark.side_by_side

BURN = ("--checks", "burn", "--device", "cpu", "--precisions", "fp32")
HANGS = "its file system does not answer"


class HangingDisk:
    def __init__(self, tmp_path):
        self.folder, self.trigger = tmp_path / "disk", tmp_path / "hang"
        self.folder.mkdir()

    def faults(self):
        library = program.BUILD / "libdisk_faults.so"
        return {"LD_PRELOAD": library, "HANG_UNDER": self.folder, "HANG_WHILE": self.trigger}

    def job(self, burn_seconds, **more):
        environment = self.faults() | more
        return Job(self.folder / "run", 3, *BURN, "--burn-seconds", burn_seconds, environment=environment)

    def fail(self):
        self.trigger.touch()


class SmallDisk:
    def __init__(self, folder):
        self.folder = folder

    def job(self, burn_seconds):
        return Job(self.folder / "run", 3, *BURN, "--burn-seconds", burn_seconds)

    def fail(self):
        with contextlib.suppress(OSError), (self.folder / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass


@pytest.fixture
def hanging(tmp_path):
    return HangingDisk(tmp_path)


@pytest.fixture
def small(tmp_path):
    if os.geteuid() != 0 or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "disk", tmp_path]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield SmallDisk(tmp_path)
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def assert_is_a_fault_of_the_set_up(result, cause):
    assert result.status == 2, result
    assert "SETUP" in result.stdout and cause in " ".join(result.stdout.split()), result
    assert "rank." not in result.stdout, result


def test_a_folder_that_hangs_ends_the_run_as_a_fault_of_the_set_up(hanging):
    job = hanging.job(2).await_check("burn")
    hanging.fail()
    result = job.finish()
    assert_is_a_fault_of_the_set_up(result, HANGS)
    assert (result.report["verdict"], (result.folder / "passed.txt").read_text()) == ("incomplete", "")
    rebuilt = job.rebuild()
    assert (rebuilt.status, rebuilt.blamed()) == (3, set()), rebuilt


@pytest.mark.full
def test_journals_are_synced_while_the_run_goes_on(hanging):
    assert_is_a_fault_of_the_set_up(hanging.job(1, FAIL_SYNCS=1).finish(), "No space left")


@pytest.mark.full
def test_a_journal_that_hangs_on_one_rank_does_not_pass(hanging):
    job = hanging.job(2, HANG_RANK=2).await_check("burn")
    hanging.fail()
    result = job.finish()
    assert_is_a_fault_of_the_set_up(result, HANGS)
    assert (result.report["verdict"], (result.folder / "passed.txt").read_text()) == ("setup", "")


@pytest.mark.full
def test_a_folder_that_hangs_from_the_start_is_refused(hanging):
    hanging.fail()
    result = hanging.job(2).finish()
    assert (result.status, result.stderr.count(HANGS)) == (2, 1), result


@pytest.mark.full
def test_a_folder_that_hangs_for_longer_than_a_stall_and_recovers_costs_nothing(hanging):
    job = hanging.job(STALL_TIMEOUT_S + 12).await_check("burn")
    hanging.fail()
    time.sleep(STALL_TIMEOUT_S + 5)
    hanging.trigger.unlink()
    assert (job.finish().status, job.rebuild().status) == (0, 0)


@pytest.mark.full
def test_a_disk_that_fills_ends_the_run_as_a_fault_of_the_set_up(small):
    job = small.job(2).await_check("burn")
    small.fail()
    assert_is_a_fault_of_the_set_up(job.finish(), "No space left")


@pytest.mark.full
@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("kind", ["hanging", "small"])
def test_a_frozen_rank_is_still_named(request, kind, rank):
    disk = request.getfixturevalue(kind)
    job = disk.job(80).await_check("burn")
    disk.fail()
    job.signal(rank, signal.SIGSTOP)
    result = job.finish()
    stopped = [number for number in range(3) if f"rank {number} stopped answering" in " ".join(result.stdout.split())]
    assert (result.status, stopped) == (1, [rank]), result


@pytest.mark.full
@pytest.mark.parametrize("kind", ["hanging", "small"])
def test_a_signal_still_ends_the_run_and_blames_nobody(request, kind):
    disk = request.getfixturevalue(kind)
    job = disk.job(80).await_check("burn")
    disk.fail()
    for rank in range(3):
        job.signal(rank, signal.SIGTERM)
    result = job.finish()
    assert result.status in (2, 3) and "SETUP" in result.stdout, result
    assert job.rebuild().blamed() == set()


@pytest.mark.full
def test_a_job_script_ends_although_its_folder_hangs(hanging, tmp_path):
    (tmp_path / "hosts").write_text("localhost\n")
    script = [program.ROOT / "jobscripts/run-hostfile", tmp_path / "hosts", "--output", hanging.folder / "job"]
    options = ["--profile", "quick", *BURN, "--burn-seconds", 3, "--stall-timeout", STALL_TIMEOUT_S]
    settings = {"CLUSTERSTRESS": program.PROGRAM, "CLUSTERSTRESS_FOLDER_SECONDS": 3}
    job = program.start([*script, *options], hanging.faults() | settings)
    while job.poll() is None and not any(hanging.folder.rglob("rank-0.jsonl")):
        time.sleep(0.1)
    hanging.fail()
    try:
        result = program.finish(job, timeout=90)
    finally:
        hanging.trigger.unlink()
    assert result.status == 2 and "does not answer" in result.stdout + result.stderr, result
