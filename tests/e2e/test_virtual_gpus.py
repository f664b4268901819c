"""The whole job on one card, shown as a node of eight GPUs and as two nodes of four."""

import sys

import program
import pytest
from beds import virtual_gpus

SHAPES = pytest.mark.parametrize(("nodes", "gpus"), [(1, 8), (2, 4)], ids=["1x8", "2x4"])
# The GPUs take turns, so each check runs for much longer than this gives it.
BRIEFLY = ("--profile", "quick", "--time-scale", 0.1)
# The smallest HPL in which each of eight ranks has several blocks.
WHOLE_JOB = (*BRIEFLY, "--hpl-n", 256, "--hpl-nb", 32)
SMALL_GPUS = {"VIRTUAL_MEMORY_MIB": 2048}

needs_cuda = pytest.mark.skipif(not (program.BUILD / "libvirtual_gpus.so").exists(), reason="built without CUDA")


def complaints(result):
    return [line for line in result.stderr.splitlines() if line.startswith("virtual_gpus:")]


def pci_of(gpu):
    return f"0000:{0x40 + gpu:02x}:00.0"


def places(result):
    return [(rank["host"], rank["gpu"]["pci"]) for rank in result.report["ranks"]]


def accepted(result):
    return (result.folder / "passed.txt").read_text().split()


@pytest.mark.gpu
@SHAPES
def test_a_healthy_job_passes_every_check_and_accepts_no_node(tmp_path, nodes, gpus):
    result = virtual_gpus(nodes, gpus, *WHOLE_JOB, folder=tmp_path / "run", environment=SMALL_GPUS)
    assert (result.status, complaints(result)) == (0, []), result
    assert {check["outcome"] for check in result.report["checks"]} == {"pass"}, result
    assert places(result) == [(f"node{gpu // gpus + 1}", pci_of(gpu)) for gpu in range(8)]
    assert accepted(result) == []


# For each check, the GPU that has the fault, the drill that plants it, and the finding. The bed plants the first.
FAULTS = {
    "health": (7, None, "health.row_remap_failed"),
    "burn": (6, "flip,bit=0", "burn.wrong_result"),
    "memory": (5, "flip,bit=0,always", "memory.wrong_data"),  # Once might hit the rank's host memory alone.
    "pcie": (1, "flip,bit=0", "pcie.wrong_data"),
    "kernels": (3, "flip,bit=0,site=sm", "kernels.bad_sm"),
    "hpl": (2, "nan,always", "hpl.wrong_answer"),
    "links": (4, "flip,bit=0", "links.wrong_data"),  # Of two nodes, each one's first rank drives its port.
    "collectives": (6, "flip,bit=0", "collectives.wrong_data"),
    "train": (3, "flip,bit=0,site=gradient", "train.wrong_result"),
    "combined": (5, "flip,bit=0,site=bf16", "burn.wrong_result"),
}


@pytest.mark.gpu
@SHAPES
def test_a_fault_in_each_check_is_held_against_its_own_gpu(tmp_path, nodes, gpus):
    drills = [f"--inject={spec},rank={gpu},check={check}" for check, (gpu, spec, _) in FAULTS.items() if spec]
    environment = {"VIRTUAL_REMAP_FAILED": FAULTS["health"][0], **SMALL_GPUS}
    result = virtual_gpus(nodes, gpus, *WHOLE_JOB, *drills, folder=tmp_path / "run", environment=environment)
    assert (result.status, complaints(result)) == (1, []), result
    blamed = {(each["check"], each["code"], *each["hosts"], *each["ranks"]) for each in result.findings()}
    assert blamed == {(check, code, f"node{gpu // gpus + 1}", gpu) for check, (gpu, _, code) in FAULTS.items()}, result
    parts = {(each["check"], each["component"]) for each in result.findings()}
    assert parts >= {(check, f"GPU {pci_of(gpu)}") for check, (gpu, _, _) in FAULTS.items() if check != "links"}, result


@pytest.mark.gpu
def test_gpus_that_take_turns_do_not_pass_for_real_ones(tmp_path):
    how = {"folder": tmp_path / "run", "bed_options": ["--as-real"], "environment": SMALL_GPUS}
    result = virtual_gpus(1, 8, *BRIEFLY, "--checks", "hpl,collectives", **how)
    assert (result.status, complaints(result)) == (2, []), result
    assert (result.outcome("hpl"), result.outcome("collectives")) == ("incomplete", "incomplete"), result
    assert {each["code"] for each in result.findings()} == {"hpl.far_too_slow", "collectives.far_too_slow"}, result
    assert accepted(result) == []


@pytest.mark.gpu
@pytest.mark.parametrize(("slow_by", "codes"), [(None, set()), (85, {"burn.slow", "memory.slow_gpu"})])
def test_a_model_that_no_table_lists_is_held_to_its_own_peaks(tmp_path, slow_by, codes):
    options = [*BRIEFLY, "--checks", "burn,memory", "--precisions", "fp32", "--burn-seconds", 1]
    options += [f"--inject=slow,by={slow_by},check={check}" for check in ("burn", "memory") if slow_by]
    how = {"bed_options": ["--as-real", "--one-process"], "environment": {"VIRTUAL_MEMORY_MIB": 8192}}
    result = virtual_gpus(1, 1, *options, folder=tmp_path / "run", **how)
    assert {each["code"] for each in result.findings()} == codes, result
    assert [each["origin"] for each in result.report["references"]] == ["derived"] * 3


@pytest.mark.gpu
def test_one_task_on_each_node_burns_all_its_gpus(tmp_path):
    how = {"bed_options": ["--one-rank"], "environment": {"VIRTUAL_OVERHEATED": 4}, "folder": tmp_path / "run"}
    result = virtual_gpus(2, 3, "burn", "-m", 1000, 2, **how)
    verdicts = [line.split()[-1] for line in result.stdout.splitlines() if line.startswith("\tGPU")]
    assert (result.status, verdicts) == (1, ["OK", "OK", "OK", "OK", "FAULTY", "OK"]), result
    assert "placement.gpu_without_rank" not in [each["code"] for each in result.findings("warn")]


@pytest.mark.gpu
def test_the_burn_command_sees_any_gpu_throttle(tmp_path):
    how = {"bed_options": ["--one-process"], "environment": {"VIRTUAL_OVERHEATED": 2}, "folder": tmp_path / "run"}
    result = virtual_gpus(1, 4, "burn", "-m", 1000, 2, **how)
    assert (result.status, complaints(result)) == (1, []), result
    assert result.stdout.endswith("\tGPU 0: OK\n\tGPU 1: OK\n\tGPU 2: FAULTY\n\tGPU 3: OK\n"), result
    assert [(each["code"], each["component"]) for each in result.findings()] == [
        ("health.thermal_slowdown", f"GPU {pci_of(2)}")
    ]


@pytest.mark.gpu
def test_the_acceptance_profile_keeps_its_schedule_on_a_gpu(tmp_path):
    options = ("--profile", "acceptance", "--time-scale", 0.01, "--output", tmp_path / "run")
    result = program.command(*options, folder=tmp_path / "run")
    assert result.status == 0, result
    checks = {check["name"]: check for check in result.report["checks"] if check["outcome"] == "pass"}
    assert {"health", "burn", "memory", "pcie", "kernels", "hpl", "train", "combined"} <= checks.keys()
    assert checks["burn"]["seconds"] >= 0.9 * 18


@needs_cuda
@pytest.mark.side_by_side
@pytest.mark.parametrize(("first", "expected"), [("", 1), ("cuda.cudaSetDevice(1)", 0)])
def test_the_bed_reports_a_call_from_a_thread_that_chose_no_gpu(first, expected):
    script = f"import ctypes\ncuda = ctypes.CDLL(None)\n{first}\ncuda.cudaFree(None)"
    environment = {"LD_PRELOAD": program.BUILD / "libvirtual_gpus.so", "VIRTUAL_GPUS": 2}
    result = program.finish(program.start([sys.executable, "-c", script], environment))
    assert (result.status, len(complaints(result))) == (0, expected), result


@needs_cuda
@pytest.mark.side_by_side
@pytest.mark.skipif(program.has_gpu(), reason="the whole job runs on the card instead")
def test_the_bed_places_each_rank_and_its_fault_without_a_card(tmp_path):
    (tmp_path / "nvml/gpu0").mkdir(parents=True)
    environment = {
        "LD_PRELOAD": program.BUILD / "liblisted_gpus.so",
        "LISTED_GPUS": 1,
        "LD_LIBRARY_PATH": program.BUILD / "stand_in",
        "STAND_IN_NVML": tmp_path / "nvml",
        "VIRTUAL_REMAP_FAILED": 2,
    }
    result = virtual_gpus(2, 2, "--checks", "health", folder=tmp_path / "run", environment=environment)
    assert places(result) == [(f"node{gpu // 2 + 1}", pci_of(gpu)) for gpu in range(4)], result
    assert [(each["code"], each["hosts"], each["ranks"]) for each in result.findings()] == [
        ("health.row_remap_failed", ["node2"], [2])
    ], result
    assert all(rank["gpu"]["time_sliced"] for rank in result.report["ranks"])
    assert accepted(result) == []
