"""`clusterstress nccl` with the command lines of nccl-tests."""

import json
import os
import uuid

import beds
import program
import pytest

pytestmark = pytest.mark.side_by_side

ONE_SIZE = ("-b", "4K", "-e", "4K", "-n", 2)


def nccl(*arguments, ranks=2, device=("--device", "cpu"), **how):
    return program.command("nccl", *arguments, *device, ranks=ranks, **how)


def rows(result):
    return [line.split() for line in result.stdout.splitlines() if not line.startswith("#")]


def devices(result):
    return [line.split() for line in result.stdout.splitlines() if line.startswith("#  Rank")]


def test_the_table_is_that_of_nccl_tests():
    result = nccl("all_gather_perf", "-b", "8", "-e", "2K", "-f", "16", "-g", "1", "-d", "half")
    assert result.status == 0, result
    assert [row[:5] for row in rows(result)] == [
        [size, count, "half", "none", "-1"] for size, count in [("0", "0"), ("128", "32"), ("2048", "512")]
    ]
    assert all(len(row) == 13 and row[8] == row[12] == "0" for row in rows(result))
    assert "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : " in result.stdout
    assert result.stdout.endswith("# Collective test concluded: all_gather_perf\n")


@pytest.mark.parametrize(("least", "status", "word"), [(1e-9, 0, "OK"), (1e6, 1, "FAILED")])
def test_the_mean_is_held_against_the_least_bandwidth(least, status, word):
    result = nccl("all_reduce", *ONE_SIZE, "-y", 0, "-C", 0, environment={"NCCL_TESTS_MIN_BW": least})
    [mean] = [line.split() for line in result.stdout.splitlines() if line.startswith("# Avg bus bandwidth")]
    assert (result.status, mean[-1], "collectives.below_min_bw" in result.stderr) == (status, word, status == 1), result


def test_one_gpu_is_the_one_that_the_environment_names(tmp_path):
    environment = {"CUDA_VISIBLE_DEVICES": "7,5,3", "NCCL_TESTS_DEVICE": 1}
    assert nccl("all_reduce", *ONE_SIZE, "-J", tmp_path / "t.json", ranks=0, environment=environment).status == 0
    assert "CUDA_VISIBLE_DEVICES=5" in json.loads((tmp_path / "t.json").read_text())["env"]


def test_a_lone_task_of_srun_needs_no_pmix():
    step = {"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_NODELIST": "a", "SLURM_STEP_NUM_TASKS": 1, "SLURM_PROCID": 0}
    result = nccl("all_reduce", *ONE_SIZE, ranks=0, environment=step)
    assert (result.status, len(rows(result))) == (0, 1), result


def test_every_type_and_reduction_is_verified():
    result = nccl("reduce", "-b", "4K", "-e", "4K", "-n", "2", "-d", "all", "-o", "all", "-r", "1")
    assert result.status == 0, result
    assert len({(row[2], row[3]) for row in rows(result)}) == 60


def test_the_table_shows_wrong_data_and_fails():
    result = nccl("all_reduce", "-b", "1K", "-e", "2K", "-i", "1K", "--inject", "flip,rank=1,check=collectives")
    assert result.status == 1, result
    assert [row[8] for row in rows(result)] == ["1", "0"]
    assert "# Out of bounds values : 1 FAILED" in result.stdout
    assert "wrong element" in result.stderr


@pytest.mark.full
@pytest.mark.parametrize("operation", ["all_reduce", "all_gather", "broadcast", "sendrecv"])
@pytest.mark.alone
def test_buffers_past_two_to_the_31_bytes(operation):
    result = nccl(operation, "-b", "2050M", "-e", "2050M", "-d", "int64", "-n", "1", "-w", "0")
    if "do not fit" in result.stderr:
        pytest.skip("this machine has too little memory")
    assert result.status == 0, result
    assert [(row[0], row[8]) for row in rows(result)] == [(str(2050 * 2**20), "0")]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "name an operation"),
        ("gossip", "expected one of all_reduce"),
        ("all_reduce -b 8X", "expected a size"),
        ("all_reduce -e nan", "expected a size"),
        ("all_reduce -b 1G", "is above --maxbytes"),
        ("all_reduce -i 0", "never end"),
        ("all_reduce -g 8 -t 9", "72 GPUs"),
        ("all_reduce -G 2", "need GPUs"),
        ("all_reduce -R 1", "need GPUs"),
        ("all_reduce -G 2 -z 1", "cannot hold a wait"),
        ("all_reduce -y 1", "from 0 to 0"),
        ("all_reduce -z 4", "from 0 to 3"),
        ("all_reduce -J table.csv", "must end in .json"),
        ("all_reduce -J /nowhere/table.json", "cannot write /nowhere/table.json"),
        ("all_reduce -e 1000G", "do not fit"),
        ("broadcast -r 1", "there is no rank 1"),
    ],
)
def test_bad_flags_are_refused(arguments, complaint):
    result = nccl(*arguments.split(), ranks=0)
    assert (result.status, result.stdout) == (2, ""), result
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("environment", "complaint"),
    [
        ({"CUDA_VISIBLE_DEVICES": "3"}, "CUDA_VISIBLE_DEVICES shows 1 GPU"),
        ({"PMI_RANK": 0, "PMI_SIZE": 4}, "start 2 times as many ranks"),
        ({"NCCL_TESTS_MIN_BW": "fast"}, "NCCL_TESTS_MIN_BW: expected"),
    ],
)
def test_what_the_environment_rules_out_is_refused(environment, complaint):
    result = nccl("all_reduce", "-g", 2, ranks=0, environment=environment)
    assert (result.status, result.stdout) == (2, "") and complaint in result.stderr, result


@pytest.mark.parametrize("ranks", [0, pytest.param(1, marks=pytest.mark.full)], ids=["by hand", "under a launcher"])
def test_several_gpus_get_a_rank_each_and_a_fault_keeps_its_own(tmp_path, ranks):
    environment = {"CUDA_VISIBLE_DEVICES": "7,5,3,1", "SLURM_JOB_NODELIST": "elsewhere[1-2]"}
    options = ("-J", tmp_path / "t.json", "--inject", "flip,rank=2,check=collectives", "--output", tmp_path / "run")
    result = nccl(
        "all_reduce", *ONE_SIZE, "-g", 3, *options, ranks=ranks, environment=environment, folder=tmp_path / "run"
    )
    assert (result.status, len(devices(result))) == (1, 3), result
    assert result.blamed() == {("collectives.wrong_data", (2,))}
    table = json.loads((tmp_path / "t.json").read_text())
    assert "CUDA_VISIBLE_DEVICES=7,5,3" in table["env"]
    assert table["out_of_bounds"] == {"count": 1, "okay": "false"}


def test_cycles_and_roots_repeat_the_rows_and_the_json_has_the_same(tmp_path):
    (tmp_path / "t.json").write_text("earlier")
    flags = ("-N", 2, "-r", "all", "-z", 1, "-m", 3, "-p", 1, "-T", 60, "-J", "t.json")
    result = nccl("gather", *ONE_SIZE, *flags, cwd=tmp_path, environment={"SECRET": "hidden"})
    assert result.status == 0, result
    assert [(row[4], row[8], row[12]) for row in rows(result)] == [(root, "0", "0") for root in "0011"]
    assert (tmp_path / "t.json").read_text() == "earlier"
    table = json.loads((tmp_path / "t.json.0").read_text())
    assert [each["out_of_place"]["time"] for each in table["results"]] == [
        pytest.approx(float(row[5]), abs=0.51) for row in rows(result)
    ]
    assert (table["config"]["aggregated_iterations"], len(table["config"]["devices"])) == (3, 2)
    assert "hidden" not in str(table)


def test_a_timeout_ends_the_run_and_blames_nobody(tmp_path):
    result = nccl("all_reduce", *ONE_SIZE, "-n", 2 * 10**9, "-T", 1, "--output", tmp_path, folder=tmp_path)
    assert (result.status, result.blamed(), rows(result)) == (3, set(), []), result
    assert "timeout of 1 s" in result.stderr and "OK" not in result.stdout


def test_endless_cycles_run_until_they_are_stopped():
    process = program.start([program.PROGRAM, "nccl", "scatter", *ONE_SIZE, "-N", 0, "--device", "cpu"])
    lines = [process.stdout.readline() for _ in range(100)]
    process.terminate()
    assert program.finish(process).status == 3
    assert lines[-1].split()[0] == "4096"


@pytest.mark.parametrize(
    ("environment", "groups"),
    [
        ({"NCCL_TESTS_SPLIT": "div 2"}, "0011"),
        pytest.param({"NCCL_TESTS_SPLIT_MASK": "0x1"}, "0101", marks=pytest.mark.full),
    ],
)
def test_a_split_runs_groups_side_by_side_and_checks_them_all(environment, groups):
    result = nccl(
        "all_gather", *ONE_SIZE, "--inject", "flip,rank=3,check=collectives", ranks=4, environment=environment
    )
    assert "".join(device[4] for device in devices(result)) == groups, result
    assert (result.status, [(row[1], row[8]) for row in rows(result)]) == (1, [("512", "1")]), result


@pytest.mark.parametrize("rule", ["MOD 0", "XOR 1", "AND", "&-1"])
def test_a_split_that_means_nothing_is_refused(rule):
    result = nccl("all_reduce", ranks=0, environment={"NCCL_TESTS_SPLIT": rule})
    assert result.status == 2 and "NCCL_TESTS_SPLIT: expected" in result.stderr, result


@pytest.mark.gpu
@pytest.mark.parametrize("flags", ["-G 2", "-m 3", "-G 2 -m 2 -R 1", "-R 2", "-z 3", "-d f8e4m3 -o all"])
def test_each_mode_of_nccl_shows_a_wrong_element_and_no_other(flags):
    options = (*ONE_SIZE, "-N", 2, *flags.split(), "--inject", "flip,bit=5,rank=1,check=collectives")
    result = nccl("all_reduce", *options, device=["--share-gpus"])
    assert (result.status, rows(result)[0][8]) == (1, "1"), result
    assert "# Out of bounds values : 1 FAILED" in result.stdout


@pytest.mark.gpu
def test_one_command_covers_a_node_of_eight(tmp_path):
    options = ("nccl", "all_reduce", *ONE_SIZE, "-g", 8)
    result = beds.virtual_gpus(1, 8, *options, folder=tmp_path / "run", bed_options=["--one-process"])
    assert result.status == 0, result
    assert [device[11] for device in devices(result)] == [f"[0000:{0x40 + gpu:02x}:00]" for gpu in range(8)]


@pytest.mark.gpu
@pytest.mark.skipif(os.geteuid() != 0, reason="posing as another machine needs root")
def test_there_is_no_table_without_a_node_whose_gpus_are_gone(tmp_path):
    (tmp_path / "boot_id").write_text(f"{uuid.uuid4()}\n")
    pose = f'hostname other && mount --bind {tmp_path}/boot_id /proc/sys/kernel/random/boot_id && exec "$@"'
    options = (program.PROGRAM, "nccl", "all_reduce", *ONE_SIZE, "--device", "gpu", "--share-gpus")
    without_gpus = ("-np", 1, "unshare", "--uts", "--mount", "sh", "-c", pose, "-", "env", "CUDA_VISIBLE_DEVICES=")
    result = program.finish(program.start([*program.mpirun(2), *options, ":", *without_gpus, *options]))
    assert (result.status, result.stdout) == (2, "") and "placement.no_usable_gpu" in result.stderr, result


@pytest.mark.gpu
def test_more_gpus_than_the_node_has_are_refused():
    environment = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0] + ",999"}
    result = nccl("all_reduce", *ONE_SIZE, "-g", 2, ranks=0, device=(), environment=environment)
    assert (result.status, result.stdout) == (2, "") and "there is no GPU for rank 1" in result.stderr, result
