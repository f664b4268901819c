"""The job scripts, against a real Slurm where one can run."""

import json
import os
import socket
import subprocess

import program
import pytest
from jobs import BRIEFLY, SCRIPTS, UNTIL_IDLE, executable, hosts_in, program_but

pytestmark = pytest.mark.side_by_side


def script(folder, name, *arguments, **environment):
    process = program.start([SCRIPTS / name, *arguments], {"CLUSTERSTRESS": program.PROGRAM, **environment}, folder)
    return program.finish(process, folder / "out")


def submit(name, nodes, options):
    return f"sbatch --partition new --account site --nodes {nodes} {SCRIPTS}/{name}.sbatch {BRIEFLY} {options}"


def exit_code(job):
    return f"$(scontrol show job {job} | grep -oP ' ExitCode=\\K\\d+')"


def until_journal_has(folder, check):
    return f"""until grep -qs '"check":"{check}"' {folder}/journals/rank-0.jsonl; do sleep 0.1; done"""


def sbatch(name, nodes, options):
    """A command whose status is the job's. `sbatch --wait` would look only every few seconds."""
    return f"{submit(name, nodes, options)} && {UNTIL_IDLE} && exit {exit_code(1)}"


@pytest.mark.parametrize(
    "launcher", ["srun", *(pytest.param(each, marks=pytest.mark.full) for each in ("mpirun", "wrapper"))]
)
def test_the_quick_screen_covers_the_allocation(slurm, tmp_path, launcher):
    if launcher == "wrapper":  # Like ibrun, it reads the allocation from the environment.
        launcher = executable(tmp_path / "siterun", 'exec srun --mpi=pmix -w "$SLURM_NODELIST" -n "$SLURM_NTASKS" "$@"')
    result = slurm(2, sbatch("quick", 2, "--checks health"), CLUSTERSTRESS_LAUNCHER=launcher)
    assert result.status == 0, result
    assert hosts_in(result.folder / "passed.txt") == ["node1", "node2"]


def test_one_acceptance_job_gets_past_a_bad_node_and_a_lost_one(slurm, tmp_path):
    # node2 computes wrongly even alone. node3 passes its screen, and hangs among the others.
    preload = f"export LD_PRELOAD={program.BUILD}/libgemm_faults.so FAULT_RANK=$SLURM_PROCID"
    faulty = program_but(tmp_path, f"node2*) {preload} FAULT=nan ;; node3*run-1*) {preload} FAULT=hang ;;")
    command = sbatch("acceptance", 4, "--profile quick --stall-timeout 5")
    result = slurm(4, command, CLUSTERSTRESS=faulty, CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert result.status == 1, result
    assert hosts_in(result.folder / "run-1/drain.txt") == ["node3"], result
    assert [path.name for path in result.folder.glob("run-*/attempt-*")] == ["attempt-2"]
    assert hosts_in(result.folder / "drain.txt") == ["node2", "node3"]
    assert hosts_in(result.folder / "passed.txt") == ["node1", "node4"]


@pytest.mark.full
@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_the_acceptance_goes_on_without_a_rank_that_was_killed(slurm, tmp_path, launcher):
    faulty = program_but(tmp_path, "node2*run-1*) (sleep 5 && kill -KILL $$) & ;;")
    command = sbatch("acceptance", 3, "--profile quick --burn-seconds 8 --stall-timeout 5")
    result = slurm(3, command, CLUSTERSTRESS=faulty, CLUSTERSTRESS_LAUNCHER=launcher, CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert result.status == 1, result
    assert hosts_in(result.folder / "drain.txt") == ["node2"], result
    assert hosts_in(result.folder / "passed.txt") == ["node1", "node3"]


@pytest.mark.full
def test_a_run_whose_rank_dies_as_it_starts_is_tried_again(slurm, tmp_path):
    faulty = program_but(tmp_path, "node2*--profile*--output*|node2*--output*--profile*) sleep 3; kill -KILL $$ ;;")
    command = sbatch("quick", 2, "--checks health")
    result = slurm(2, command, CLUSTERSTRESS=faulty, CLUSTERSTRESS_LAUNCHER="mpirun", CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert (result.status, hosts_in(result.folder / "passed.txt")) == (0, ["node1", "node2"]), result
    assert (result.folder / "attempt-2").is_dir()


@pytest.mark.full
@pytest.mark.parametrize(("name", "run"), [("acceptance", "out/run-1"), ("quick", "out")])
def test_another_job_takes_over_when_the_first_node_is_lost(slurm, name, run):
    steps = f"""{submit(name, 3, "--profile quick --burn-seconds 3 --stall-timeout 5")}
        {until_journal_has(run, "burn")}
        {program.ROOT}/tests/beds/slurm-cluster power-off node1
        {UNTIL_IDLE}; exit {exit_code(3)}"""
    result = slurm(3, steps, CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert result.status == 1 and "Job 1 lost node1. Job 3 goes on with 2 node(s)" in result.stdout, result
    assert hosts_in(result.folder / "drain.txt") == ["node1"], result
    assert hosts_in(result.folder / "passed.txt") == ["node2", "node3"], result


@pytest.mark.full
def test_a_job_goes_on_by_itself_when_another_node_is_powered_off(slurm):
    steps = f"""{submit("quick", 3, "--checks health,burn,memory --burn-seconds 3 --stall-timeout 5")}
        {until_journal_has("out", "burn")}
        {program.ROOT}/tests/beds/slurm-cluster power-off node2
        {UNTIL_IDLE}; exit {exit_code(1)}"""
    result = slurm(3, steps, CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert result.status == 1 and hosts_in(result.folder / "drain.txt") == ["node2"], result
    assert hosts_in(result.folder / "passed.txt") == ["node1", "node3"], result


@pytest.mark.full
@pytest.mark.parametrize("how", ["", "--full --signal KILL"])
def test_a_cancelled_job_stays_cancelled_until_it_is_resumed(slurm, how):
    options = "--checks health,burn --burn-seconds 3 --stall-timeout 5"
    steps = f"""{submit("quick", 2, options)}
        {until_journal_has("out", "burn")}
        scancel {how} 1; {UNTIL_IDLE}
        [[ ! -e out/attempt-2 ]] && {submit("quick", 2, options + " --resume out")} || exit 9
        {UNTIL_IDLE}; exit {exit_code(3)}"""
    result = slurm(2, steps, CLUSTERSTRESS_RANKS_PER_NODE=1)
    assert result.status == 0 and hosts_in(result.folder / "passed.txt") == ["node1", "node2"], result


@pytest.mark.parametrize("launcher", ["srun", pytest.param("mpirun", marks=pytest.mark.full)])
def test_steps_get_the_gpus_that_the_job_holds_by_being_exclusive(slurm, tmp_path, launcher):
    spy = program_but(tmp_path, f'*--output*) echo "$(hostname):$CUDA_VISIBLE_DEVICES" >>{tmp_path}/seen ;;')
    command = sbatch("quick", 2, "--checks health")
    result = slurm(2, command, GPUS=2, CLUSTERSTRESS=spy, CLUSTERSTRESS_LAUNCHER=launcher)
    assert result.status == 0 and set(hosts_in(tmp_path / "seen")) == {"node1:0,1", "node2:0,1"}, result


def in_scripts(steps, folder):
    command = ["bash", "-c", f"source {SCRIPTS}/acceptance.sh\n{steps}"]
    return program.finish(program.start(command, {"CLUSTERSTRESS": program.PROGRAM}, folder))


@pytest.mark.parametrize("kind", ["srun", "open_mpi", "hydra"])
def test_a_launcher_gets_thousands_of_long_names_in_a_file(tmp_path, kind):
    steps = f"""hosts=(a-long-name-in-a-long-domain.{{0001..4096}}.example) logs=$PWD launcher_kind={kind}
        launcher=(bash -c 'cat $(grep -o "$PWD/[^ ]*" <<<"$*")' launcher) program=true
        (launch 8 "$(commas "${{hosts[@]}}")")"""
    lines = in_scripts(steps, tmp_path).stdout.splitlines()
    assert len(lines) == 4096 and lines[-1].split()[1:] == (["slots=8"] if kind == "open_mpi" else [])


def test_the_scripts_read_a_stall_timeout_as_the_program_does(tmp_path):
    steps = "for time in 90 0.5 45s 2.5m 1h 1d; do whole_seconds $time; done"
    assert in_scripts(steps, tmp_path).stdout.split() == ["90", "1", "45", "150", "3600", "86400"]


def test_the_host_list_on_the_command_line_does_not_grow_with_the_job(tmp_path):
    odd = "login a08 a9 a10 10.0.0.1 10.0.0.2 r1n1.site.example r1n2.site.example n12345678901"
    steps = f"""hosts=(node{{0001..4096}}) output=out
        for host in "${{hosts[@]}}"; do name_of[$host]=$host; done
        run_to_the_end() {{ echo "$3"; }}
        run_together | tail -1; compress_hosts {odd}"""
    whole, mixed = in_scripts(steps, tmp_path).stdout.split()
    assert whole == "node[0001-4096]"
    assert mixed == "10.0.0.[1-2],a[08,9-10],login,n12345678901,r1n[1-2].site.example"


def test_all_nodes_are_screened_at_once(tmp_path):
    steps = """hosts=(node{1..70})
        meet() { touch "$1"; for _ in {1..60}; do set -- node*; (($# < 70)) || { echo met; return; }; sleep 0.5; done; }
        on_each_host meet"""
    assert in_scripts(steps, tmp_path).stdout.split() == ["met"] * 70


@pytest.mark.parametrize(("culprit", "attempts"), [("${hosts[0]}", 3), ("", 1)])
def test_a_run_is_resumed_only_while_nodes_drop_out_and_only_so_often(tmp_path, culprit, attempts):
    steps = f"""hosts=(node{{1..9}}) output=out CLUSTERSTRESS_ATTEMPTS=3
        for host in "${{hosts[@]}}"; do name_of[$host]=$host; done
        launch() {{ true; }}
        run_into() {{ echo launched; mkdir -p out; touch out/report.json; printf '%s' "{culprit}" >out/drain.txt; }}
        run_to_the_end out"""
    result = in_scripts(steps, tmp_path)
    assert result.stdout.count("launched") == attempts and "--resume out" in result.stdout, result


@pytest.mark.full
def test_a_launcher_that_picks_its_own_nodes_is_refused(slurm, tmp_path):
    launcher = executable(tmp_path / "siterun", 'exec srun --nodelist node1 "$@"')
    result = slurm(2, sbatch("acceptance", 2, ""), CLUSTERSTRESS_LAUNCHER=launcher)
    assert result.status == 2 and "a launch on node2 ran on node1" in result.stdout, result


@pytest.mark.full
def test_a_node_that_cannot_start_the_program_is_neither_drained_nor_passed(slurm, tmp_path):
    faulty = program_but(tmp_path, "node2*) exit 127 ;;")
    result = slurm(2, sbatch("acceptance", 2, "--profile quick"), CLUSTERSTRESS=faulty)
    assert result.status == 3 and "does not start on node2" in result.stdout, result
    assert (hosts_in(result.folder / "drain.txt"), hosts_in(result.folder / "passed.txt")) == ([], ["node1"])


def test_a_soak_loads_the_sites_modules(slurm, tmp_path):
    if not os.path.exists("/etc/profile.d/modules.sh"):
        pytest.skip("needs environment-modules")
    (tmp_path / "site").write_text(f"#%Module\nsetenv CLUSTERSTRESS {program.PROGRAM}\n")
    command = sbatch("soak", 1, "--checks burn --duration 1")
    result = slurm(1, command, CLUSTERSTRESS="absent", CLUSTERSTRESS_MODULES=tmp_path / "site")
    assert result.status == 0 and "soak" in result.stdout, result


def test_an_epilog_drains_a_faulty_node_and_no_other(slurm, tmp_path):
    (tmp_path / "node1.toml").write_text("")
    epilog = executable(
        tmp_path / "epilog",
        f"export CLUSTERSTRESS={program.PROGRAM} CLUSTERSTRESS_KEEP_IN={tmp_path}\n"
        f"exec {SCRIPTS}/node-check --config {tmp_path}/$HOSTNAME.toml",
    )
    (tmp_path / "node2.toml").write_text('[[node_type]]\nname = "large"\nsockets = 64\n')
    # node3 has no such file, which is a fault of the set-up.
    result = slurm(3, f"srun -p new -N3 true; {UNTIL_IDLE}; sinfo --noheader --Node --format '%N %T'", EPILOG=epilog)
    assert result.stdout.split("\n")[:3] == ["node1 idle", "node2 drained", "node3 idle"], result


def test_the_node_check_is_silent_and_tidy_on_a_sound_node(tmp_path):
    result = script(tmp_path, "node-check", CLUSTERSTRESS_KEEP_IN=tmp_path, SLURM_JOB_NODELIST="node[1-9]")
    assert (result.status, result.stdout, list(tmp_path.iterdir())) == (0, "", []), result
    assert script(tmp_path, "node-check", "--config", "absent", CLUSTERSTRESS_KEEP_IN=tmp_path).status == 2


def test_for_nhc_only_a_hardware_fault_fails_the_node_check(tmp_path):
    (tmp_path / "large.toml").write_text("[[node_type]]\nsockets = 64\n")
    for config, status in ("absent", 0), (tmp_path / "large.toml", 1):
        result = script(tmp_path, "node-check", "--faults-only", "--config", config, CLUSTERSTRESS_KEEP_IN=tmp_path)
        assert result.status == status, result


def test_a_launch_that_lost_a_race_is_repeated(tmp_path):
    lose_a_race = "mkdir lost-$2 2>/dev/null && echo orte_session_dir failed >&2 && exit 1"
    launcher = executable(tmp_path / "siterun", f'{lose_a_race}\nexec "$@"')
    (tmp_path / "hosts").write_text("localhost\n")
    options = [*BRIEFLY.split(), "--checks", "health"]
    result = script(tmp_path, "run-hostfile", "hosts", *options, CLUSTERSTRESS_LAUNCHER=launcher)
    assert sorted(path.name for path in tmp_path.glob("lost-*")) == ["lost---output", "lost-plan"]
    assert json.loads((result.folder / "run-1/report.json").read_text())["verdict"] == "pass", result


def test_a_hostfile_is_read_as_people_save_it(tmp_path):
    (tmp_path / "hosts").write_bytes(b"\xef\xbb\xbf# rack 1\r\n\r\n# old Mac\rlocalhost slots=64\rlocalhost:2")
    result = script(tmp_path, "run-hostfile", "hosts", "--profile", "quick", *BRIEFLY.split())
    assert result.status == 0, result
    assert hosts_in(result.folder / "passed.txt") == [socket.gethostname()]
    assert json.loads((result.folder / "run-1/report.json").read_text())["verdict"] == "pass"


@pytest.mark.full
def test_a_launcher_that_outlasts_a_stalled_run_is_ended(tmp_path):
    launcher = executable(tmp_path / "siterun", '"$@" || exec sleep 600')
    (tmp_path / "hosts").write_text("localhost\n")
    options = [*BRIEFLY.split(), "--checks", "burn", "--stall-timeout", "2", "--profile", "quick", "--inject", "hang"]
    result = script(
        tmp_path, "run-hostfile", "hosts", *options, CLUSTERSTRESS_LAUNCHER=launcher, CLUSTERSTRESS_GRACE_SECONDS=3
    )
    assert "rank.stalled" in result.stdout and "Sign-off" in result.stdout, result


@pytest.mark.parametrize(
    ("hostfile", "options", "environment", "advice"),
    [
        ("localhost\n$(false)\n", [], {}, "hosts, line 2: expected one host name"),
        ("# nobody\n", [], {}, "names no host"),
        ("localhost\n", ["--profile", "slow"], {}, "expected one of quick"),
        ("localhost\n", ["--ports", "absent0", "--device", "cpu"], {}, "no host has absent0"),
        ("localhost\n", ["--retest-of", "absent"], {}, "is not the folder of a run or of a job"),
        ("localhost\n", ["--output", "."], {}, "is not empty"),
        ("localhost\n", [], {"CLUSTERSTRESS_LAUNCHER": "absent-mpirun"}, "CLUSTERSTRESS_MODULES"),
        ("localhost\n", [], {"CLUSTERSTRESS_LAUNCHER": "mpirun --host {hosts}:1 -np 2"}, "fewer slots"),
        ("localhost\n", [], {"CLUSTERSTRESS": "./without-mpi"}, "MPI is missing"),
    ],
)
def test_a_launch_that_cannot_work_gives_advice(tmp_path, hostfile, options, environment, advice):
    complaint = "error while loading shared libraries: libmpi.so.40: cannot open shared object file"
    executable(tmp_path / "without-mpi", f"echo {complaint} >&2; exit 127")
    (tmp_path / "hosts").write_text(hostfile)
    result = script(tmp_path, "run-hostfile", "hosts", *options, **environment)
    assert result.status == 2 and advice in result.stdout + result.stderr, result


@pytest.mark.parametrize(("has_gpus", "expected"), [(1, "mgmt0 mgmt0 ob1"), (0, "mgmt0")])
def test_mpi_moves_to_the_management_network_unless_it_carries_the_tests(has_gpus, expected):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("needs root and network namespaces")
    steps = f"""ip link add mgmt0 up type veth && ip address add 10.78.0.1/24 dev mgmt0
        source {SCRIPTS}/common.sh
        hosts=(10.78.0.1 10.78.0.2) has_gpus={has_gpus} versions='Open MPI'
        keep_mpi_off_the_fabric >&2
        printenv OMPI_MCA_oob_tcp_if_include OMPI_MCA_btl_tcp_if_include OMPI_MCA_pml"""
    result = subprocess.run(
        ["unshare", "--net", "bash", "-c", steps], env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
    )
    assert result.stdout.split() == expected.split(), result
