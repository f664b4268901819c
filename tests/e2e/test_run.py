"""The whole job, as a user starts it."""

import os
import pty
import subprocess

import program
import pytest
from beds import netns_cluster

pytestmark = pytest.mark.side_by_side

CHECKS = ["health", "burn", "memory", "pcie", "kernels", "hpl", "links", "collectives", "train", "combined"]
BRIEF = ("--time-scale", 0.15)
ONE_SECOND = ("--checks", "burn", "--burn-seconds", 1)


def assert_clean_pass(result):
    assert (result.status, result.report["verdict"], result.report["complete"]) == (0, "pass", True), result
    assert [check["name"] for check in result.report["checks"]] == CHECKS
    assert {result.outcome(check) for check in ("health", "burn", "memory", "hpl", "train", "combined")} == {"pass"}
    assert (result.folder / "passed.txt").read_text().split() == [node["host"] for node in result.report["nodes"]]


@pytest.mark.parametrize("ranks", [0, 2, pytest.param(3, marks=pytest.mark.full), 6])
@pytest.mark.alone
def test_a_healthy_machine_passes(run, ranks):
    result = run(*BRIEF, ranks=ranks)
    assert_clean_pass(result)
    assert len(result.report["ranks"]) == max(ranks, 1)
    rebuilt = program.command("report", result.folder, folder=result.folder)
    assert (rebuilt.status, rebuilt.blamed()) == (0, set())


@pytest.mark.parametrize("ranks,options", [(4, BRIEF), pytest.param(32, (), marks=pytest.mark.full)])
@pytest.mark.alone
def test_four_healthy_hosts_pass(tmp_path, ranks, options):
    with netns_cluster(4) as cluster:
        result = cluster.run(tmp_path / "run", *options, ranks=ranks, timeout=600)
    assert_clean_pass(result)
    assert result.outcome("links") == result.outcome("collectives") == "pass"


@pytest.mark.parametrize(
    "options,cause",
    [
        (["--frobnicate"], "--frobnicate"),
        (["--profile", "fast"], "quick, standard"),
        (["--checks", "burn,hlp"], '"hlp"'),
        (["--hpl-grid", "2by2"], "2x4"),
        (["--hpl-n", "5000000"], "5000000"),
        (["--output", "/proc/nowhere"], "/proc/nowhere"),
        (["--config", "/nowhere.toml"], "/nowhere.toml"),
        (["--inject", "flip,rank=7"], "3 ranks"),
    ],
)
def test_bad_input_gives_one_message_and_no_load(run, options, cause):
    result = run(*options, ranks=3)
    messages = [line for line in result.stderr.splitlines() if line.startswith("clusterstress:")]
    assert (result.status, result.stdout) == (2, ""), result
    # MPICH's launcher lets the other ranks live on, so each then takes the fault for its own.
    assert len(messages) == 1 or not program.uses_open_mpi(), result
    assert cause in messages[0].replace(",000", "000")
    assert "] burn" not in result.stderr


def test_an_earlier_run_is_never_overwritten(tmp_path):
    assert program.command("--checks", "health", "--output", tmp_path).status == 0
    report = (tmp_path / "report.json").read_text()
    again = program.command("--checks", "health", "--output", tmp_path, ranks=2)
    assert (again.status, again.stderr.count("not empty")) == (2, 1)
    assert (tmp_path / "report.json").read_text() == report


def test_the_default_folder_is_new_each_time(tmp_path):
    for _ in range(2):
        program.command("--checks", "health", cwd=tmp_path, ranks=2)
    assert len(list(tmp_path.glob("clusterstress-*/report.json"))) == len(list(tmp_path.iterdir())) == 2


def test_an_allocated_host_without_a_rank_makes_the_run_incomplete(run):
    result = run(*ONE_SECOND, environment={"SLURM_JOB_NODELIST": f"{os.uname().nodename},absent[1-2]"})
    assert result.status == 3, result
    assert [node["host"] for node in result.report["nodes"] if node["verdict"] == "incomplete"] == [
        "absent1",
        "absent2",
    ]


def test_pbs_names_the_expected_hosts_too(run, tmp_path):
    (tmp_path / "nodes").write_text(f"{os.uname().nodename}\nabsent\nabsent\n")
    result = run(*ONE_SECOND, environment={"PBS_NODEFILE": tmp_path / "nodes"})
    assert (result.status, [gap["host"] for gap in result.report["gaps"]]) == (3, ["absent"]), result


def test_skipped_checks_are_listed_as_not_tested(run):
    result = run("--skip", ",".join(CHECKS[1:]))
    assert [check["name"] for check in result.report["checks"]] == ["health"]
    assert result.status == 0 and "combined: not chosen" in " ".join(result.stdout.split()), result


def test_the_help_is_grouped_and_has_examples():
    text = program.command("--help").stdout
    assert all(f"\n{group}" in text for group in ("What to run", "Burn", "HPL", "Links", "Examples"))


def test_a_named_check_that_cannot_apply_makes_the_run_incomplete(run):
    result = run("--checks", "health,pcie", "--device", "cpu")
    assert (result.status, result.outcome("pcie")) == (3, "skipped"), result


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_an_error_and_leaves_the_last_good_report(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f"""mount -t tmpfs -o size=2m disk {disk} || exit 77
        {program.PROGRAM} --checks burn --burn-seconds 3 --output {disk}/run &
        until grep -qs '"state":"started"' {disk}/run/journals/rank-0.jsonl; do sleep 0.05; done
        cat /dev/zero >{disk}/filler 2>/dev/null
        wait $!; status=$?; cp -r {disk}/run {tmp_path}; exit $status"""
    result = program.finish(program.start(["unshare", "--mount", "sh", "-c", script]), tmp_path / "run")
    if result.status == 77:
        pytest.skip("no tmpfs can be mounted here")
    assert (result.status, result.stderr.count("No space left")) == (2, 1), result
    assert (result.report["verdict"], result.report["complete"]) == ("incomplete", False)


def test_progress_is_redrawn_on_a_terminal_and_plain_in_a_log(run, tmp_path):
    assert run(*ONE_SECOND).stderr.startswith("[1/1] burn, about 0:0")
    if not program.uses_open_mpi():
        pytest.skip("no rank of MPICH's can see the terminal")
    ours, theirs = pty.openpty()
    command = [*program.mpirun(2), program.PROGRAM, *map(str, ONE_SECOND), "--output", tmp_path / "terminal"]
    environment = {**os.environ, **program.LOOPBACK_ONLY, "TERM": "xterm"}
    summary = subprocess.run(command, env=environment, stderr=theirs, stdout=subprocess.PIPE, timeout=120).stdout
    assert b"\x1b" not in summary
    os.set_blocking(ours, False)
    assert os.read(ours, 4096).count(b"\r\x1b[K[1/1] burn") >= 2


def test_a_soak_says_when_a_fault_first_appeared_and_can_stop_there(run):
    soak = ("--profile", "soak", "--duration", "100s", "--time-scale", 0.05, "--checks", "burn", "--stop-on-failure")
    result = run(*soak, "--inject", "flip,rank=1,cycle=2", ranks=3)
    assert (result.status, {ranks for _, ranks in result.blamed()}) == (1, {(1,)}), result
    assert "cycle 3" in result.stderr and "cycle 4" not in result.stderr
    assert result.findings()[0]["first_seen_s"] > 1
