"""--resume on real runs. test_attempts.py has the cases of the report."""

import json
import shutil
import signal

import program
import pytest
from beds import netns_cluster
from jobs import BRIEF_RUNS, hosts_in
from sabotage import Job

pytestmark = pytest.mark.side_by_side

BRIEFLY = ("--precisions", "fp32", "--device", "cpu", "--time-scale", 0.02, "--burn-seconds", 1)
FIXTURES = program.ROOT / "tests/fixtures/format-1/runs"


def resume(folder, *options, **how):
    return program.command("--resume", folder, *options, folder=folder, **how)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def progress_in(attempt, state):
    records = map(json.loads, (attempt / "journals/rank-0.jsonl").read_text().splitlines())
    return [each for each in records if each.get("kind") == "check" and each["fields"]["state"] == state]


def assert_refused(result, words):
    assert result.status == 2 and words in result.stderr, result


def cancelled_in(check, folder, *options, cwd=None):
    """A run without a launcher."""
    job = Job(folder, 0, *BRIEFLY, *options, launcher=["env", "--chdir", cwd or folder.parent]).await_check(check)
    job.process.terminate()
    assert job.finish().status == 3
    return folder


def test_a_cancelled_run_goes_on_from_anywhere_by_its_own_options_and_files(tmp_path):
    home = tmp_path / "first home"
    (home / "sys").mkdir(parents=True)
    (home / "site.toml").write_text("[limits]\nburn.cpu_drift_percent = 33\n")
    options = ("--checks", "health,burn,memory", "--config", "site.toml", "--sysfs-root", "sys")
    folder = cancelled_in("burn", tmp_path / "run", *options, "--prometheus", "run.prom", cwd=home)
    (home / "site.toml").write_text("no longer TOML")
    before = contents(folder)

    assert_refused(resume(folder, "--skip", "burn"), "--skip cannot go with --resume")
    assert_refused(resume(folder, "--profile", "soak"), "--profile cannot go with --resume")
    assert_refused(resume(folder, "--output", tmp_path), "--output cannot go with --resume")
    assert contents(folder) == before

    result = program.command("--resume", "run", "--profile", "quick", cwd=tmp_path, folder=folder)
    assert (result.status, result.report["complete"], len(hosts_in(folder / "passed.txt"))) == (0, True, 1), result
    assert {"name": "burn.cpu_drift_percent", "value": 33, "default": 20} in result.report["limits"]
    assert (home / "run.prom").exists()
    assert contents(folder / "journals").items() <= before.items()
    live = (folder / "report.json").read_text()
    assert (program.command("report", folder).status, (folder / "report.json").read_text()) == (0, live)
    assert_refused(resume(folder), "has reached its end")


def test_an_xid_in_the_check_that_was_cut_short_outlasts_the_repeat(tmp_path):
    log = tmp_path / "kernel.log"
    log.write_text("")
    job = Job(tmp_path / "run", 0, *BRIEFLY, "--checks", "burn", "--kernel-log", log, launcher=["env"])
    job.await_check("burn")
    log.write_text("[ 81.4] NVRM: Xid (PCI:0000:3b:00): 79, pid=0, GPU has fallen off the bus.\n")
    job.process.terminate()
    job.finish()
    result = resume(job.folder)
    assert result.report["complete"] and result.blamed() == {("health.xid", ())}, result


@pytest.mark.full
def test_a_wrong_result_and_a_killed_rank_outlast_a_clean_repeat(tmp_path):
    wrong = {"LD_PRELOAD": program.BUILD / "libgemm_faults.so", "FAULT": "always_wrong", "FAULT_RANK": 2}
    job = Job(tmp_path / "run", 3, *BRIEFLY, "--burn-seconds", 4, "--checks", "burn", environment=wrong)
    job.await_text(2, "burn_error").signal(1, signal.SIGKILL)
    job.finish()
    result = resume(job.folder, ranks=3)
    assert result.report["complete"] and result.blamed() == {("burn.wrong_result", (2,)), ("rank.lost", (1,))}, result


@pytest.mark.full
def test_only_what_was_cut_short_is_repeated_and_a_drill_does_not_strike_again(run):
    checks = ("--checks", "health,burn,memory,hpl,collectives", "--hpl-grid", "1x3")
    first = run(*BRIEFLY, *checks, "--stall-timeout", 3, "--inject", "hang,rank=1,check=memory", ranks=3)
    result = resume(first.folder, ranks=2)
    assert ("rank.stalled", (1,)) in result.blamed() and result.report["complete"], result
    ended = [each["check"] for each in progress_in(first.folder / "attempt-2", "ended")]
    assert ended == ["health", "memory", "hpl", "collectives"]
    assert "grid 1x3 needs 3 ranks" in result.findings("setup")[0]["message"]
    assert "This was a drill" in result.stdout and "plants no more faults" in result.stdout


@pytest.mark.full
def test_a_soak_goes_on_for_the_time_that_it_had_left(tmp_path):
    job = Job(tmp_path / "run", 0, *BRIEFLY, "--profile", "soak", "--duration", 16, "--checks", "health,burn")
    job.await_text(0, '"cycle":3').process.terminate()
    job.finish()
    result = resume(job.folder)
    assert result.status == 0 and result.report["seconds"] >= 16, result
    soaked_s = progress_in(job.folder, "ended")[-1]["time_s"]
    assert soaked_s > 2 and progress_in(job.folder / "attempt-2", "started")[-1]["time_s"] < 16 - soaked_s + 1
    cycles = [each["cycle"] for each in job.rebuild().measurements("gemm_rate")]
    assert cycles == list(range(len(cycles))) and len(cycles) > 3


@pytest.mark.full
def test_the_baseline_is_the_runs_own_copy(tmp_path, run):
    earlier = run(*BRIEFLY, "--checks", "burn")
    lenient = tmp_path / "site.toml"
    lenient.write_text("[limits]\nbaseline.other_slower_percent = 95\n")
    folder = cancelled_in(
        "burn", tmp_path / "run", "--checks", "burn", "--baseline", earlier.folder, "--config", lenient
    )
    shutil.rmtree(earlier.folder)
    result = resume(folder)
    assert result.status == 0 and result.report["changes"], result


@pytest.mark.full
def test_a_run_that_is_still_going_is_left_alone(tmp_path):
    job = Job(tmp_path / "run", 0, "--checks", "burn", "--device", "cpu", "--burn-seconds", 80).await_check("burn")
    try:
        assert_refused(resume(job.folder), "is still going")
        assert not list(job.folder.glob("attempt-*"))
    finally:
        job.process.terminate()
        job.finish()


def test_what_cannot_be_resumed_is_refused_and_left_as_it_is(tmp_path):
    shutil.copytree(FIXTURES / "killed-rank", tmp_path / "old")
    (tmp_path / "empty").mkdir()
    folder = cancelled_in("burn", tmp_path / "run", "--checks", "burn")
    saved = (folder / "journals/options").read_bytes()
    for name, options in ("other", b"0.0.9" + saved[saved.index(b"\0") :]), ("torn", saved[:-9]):
        (shutil.copytree(folder, tmp_path / name) / "journals/options").write_bytes(options)
    before = contents(tmp_path)
    for name, words in {
        "absent": "holds no run",
        "empty": "holds no run",
        "old": "no record of the run's options",
        "other": "was started by clusterstress 0.0.9",
        "torn": "options is damaged",
    }.items():
        assert_refused(resume(tmp_path / name), words)
    assert contents(tmp_path) == before


@pytest.mark.full
def test_a_run_that_was_to_stop_at_a_fault_or_lacks_a_journal_is_refused(run):
    hang = ("--checks", "burn", "--stall-timeout", 3, "--inject", "hang,rank=1")
    folder = run(*BRIEFLY, *hang, "--stop-on-failure", ranks=3).folder
    assert_refused(resume(folder, ranks=2), "--stop-on-failure")
    (folder / "journals/rank-2.jsonl").unlink()
    assert_refused(resume(folder, ranks=2), "the journals of only 2 of 3 ranks")


@pytest.mark.full
def test_a_node_that_hangs_as_mpi_starts_is_named_in_any_attempt(tmp_path):
    hang = {"LD_PRELOAD": program.BUILD / "libmpi_faults.so", "HANG_IN": "MPI_Init", "HANG_RANK": 1}
    folder = tmp_path / "run"
    with netns_cluster(4) as cluster:

        def launch(hosts, *options, environment=None):
            passed_on = [word for name in environment or () for word in ("-x", name)]
            launcher = [*cluster.mpirun_on(hosts, hosts.count(",") + 1), *passed_on]
            return program.finish(program.start([*launcher, program.PROGRAM, *options], environment), folder)

        options = ("--checks", "health", "--config", BRIEF_RUNS, "--stall-timeout", 2, "--output", folder)
        launch("node1,node2,node3,node4", *options, environment=hang)
        assert (folder / "journals/last-word").exists(), "the job scripts would wait for a launcher that hangs"
        launch("node1,node3,node4", "--resume", folder, environment=hang)
        result = launch("node1,node4", "--resume", folder)
    assert (hosts_in(folder / "drain.txt"), hosts_in(folder / "passed.txt")) == (["node2", "node3"], ["node1", "node4"])
    assert result.status == 1 and result.report["complete"], result


@pytest.mark.full
def test_ranks_that_could_pass_no_node_are_refused(tmp_path):
    with netns_cluster(3) as cluster:
        options = ("--checks", "burn", "--burn-seconds", 80)
        job = Job(tmp_path / "run", 4, *options, launcher=cluster.mpirun_on("node1,node2", 4)).await_check("burn")
        job.process.terminate()
        job.finish()
        for hosts, ranks, words in ("node1,node3", 4, "node3 had no part"), ("node1,node2", 2, "node1 had 2 ranks"):
            command = [*cluster.mpirun_on(hosts, ranks), program.PROGRAM, "--resume", job.folder]
            assert_refused(program.finish(program.start(command)), words)
    assert not list(job.folder.glob("attempt-*"))
