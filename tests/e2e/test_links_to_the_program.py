"""The program under the names of the tools that it stands in for."""

import program
import pytest

pytestmark = pytest.mark.side_by_side

HPL_DAT = "\n".join(["title", "title", "HPL.out", "6", "1", "200", "1", "32", "0", "1", "1", "1", "16.0", ""])


def run_as(name, folder, *arguments):
    (folder / name).symlink_to(program.PROGRAM)
    return program.finish(program.start([folder / name, *arguments], cwd=folder))


@pytest.mark.parametrize("name", ["reduce_scatter_perf", "scatter_perf_mpi"])
def test_a_program_of_nccl_tests_runs_its_own_operation(tmp_path, name):
    result = run_as(name, tmp_path, "-b", "1K", "-e", "1K", "--device", "cpu")
    [row] = [line.split() for line in result.stdout.splitlines() if not line.startswith("#")]
    assert (result.status, row[3:5]) == (0, ["sum", "-1"] if name.startswith("reduce") else ["none", "0"]), result


def test_a_program_of_nccl_tests_leaves_out_the_sizes_that_do_not_fit(tmp_path):
    result = run_as("all_reduce_perf", tmp_path, "-b", "1K", "-e", "1000G", "-i", "999G", "--device", "cpu")
    assert result.status == 0 and "# Reducing maxBytes to " in result.stdout, result


@pytest.mark.skipif(program.has_gpu(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("name", ["all_reduce_perf", "gpu_burn"])
def test_the_cpus_never_stand_in_for_a_missing_gpu(tmp_path, name):
    result = run_as(name, tmp_path)
    assert result.status == 2 and "placement.no_usable_gpu" in result.stderr and "OK" not in result.stdout, result


def test_gpu_burn_takes_its_flags(tmp_path):
    assert "gpu-burn's flags" in run_as("gpu_burn", tmp_path, "-tc", "--help").stdout


def test_xhpl_reads_the_file_in_its_folder(tmp_path):
    (tmp_path / "HPL.dat").write_text(HPL_DAT)
    result = run_as("xhpl", tmp_path, "--device", "cpu")
    assert result.status == 0 and "PASSED" in result.stdout and " 200 " in result.stdout, result


def test_xhpl_without_its_file_runs_nothing(tmp_path):
    result = run_as("xhpl", tmp_path)
    assert (result.status, result.stdout) == (2, "") and "HPL.dat" in result.stderr, result
