import json
import os
import re
import subprocess
from collections import Counter

import program
import pytest

pytestmark = pytest.mark.side_by_side

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def cpus_of(rank):
    ends = [piece.split("-") for piece in rank["cpus"].split(",")]
    return {cpu for end in ends for cpu in range(int(end[0]), int(end[-1]) + 1)}


def plan(*options):
    result = program.command("plan", "--json", *options)
    assert result.status == 0, result
    return json.loads(result.stdout)["ranks"]


def placement_findings(result):
    return {each["code"]: each for each in result.report["findings"] if each["code"].startswith("placement.")}


def bitmap(numbers):
    mask = sum(1 << number for number in numbers)
    return ",".join(f"0x{mask >> shift & 0xFFFFFFFF:08x}" for shift in reversed(range(0, mask.bit_length(), 32)))


def node_xml(sockets):
    """Each socket has the CPUs given, its own memory, memory without CPUs, and a PCIe switch with a GPU, an NVSwitch
    and an adapter of two ports."""

    def item(kind, cpus, nodes, attributes, inside=""):
        sets = " ".join(f'{p}cpuset="{bitmap(cpus)}" {p}nodeset="{bitmap(nodes)}"' for p in ("", "complete_"))
        return f'<object type="{kind}" {sets} {attributes}>\n{inside}</object>\n'

    def device(bus, slot, kind, inside=""):
        return (
            f'<object type="PCIDev" pci_busid="0000:{bus:02x}:{slot:02x}.0" pci_type="{kind} [0000:0000] a1">\n'
            f"{inside}</object>\n"
        )

    packages = ""
    for number, cpus in enumerate(sockets):
        nodes, bus = [number, number + 8], number + 1
        ports = '<info name="Port1State" value="4"/>\n<info name="Port2State" value="4"/>\n'
        adapter = f'<object type="OSDev" name="mlx5_{number}" osdev_type="3">\n{ports}</object>\n'
        inside = "".join(item("NUMANode", cpus, [n], f'os_index="{n}" local_memory="1073741824"') for n in nodes)
        for cpu in cpus:
            inside += item("Core", [cpu], nodes, f'os_index="{cpu}"', item("PU", [cpu], nodes, f'os_index="{cpu}"'))
        inside += f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{bus:02x}-{bus:02x}]">\n'
        inside += device(bus, 0, "0302 [10de:2330]") + device(bus, 1, "0680 [10de:22a3]")
        inside += device(bus, 2, "0207 [15b3:1021]", adapter) + "</object>\n"
        packages += item("Package", cpus, nodes, f'os_index="{number}"', inside)
    cpus, nodes = sum(sockets, []), [n + more for n in range(len(sockets)) for more in (0, 8)]
    allowed = f'os_index="0" allowed_cpuset="{bitmap(cpus)}" allowed_nodeset="{bitmap(nodes)}"'
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n<topology version="2.0">\n'
    return head + item("Machine", cpus, nodes, allowed, packages) + "</topology>\n"


@pytest.fixture
def saved_node(tmp_path):
    path = tmp_path / "node.xml"
    path.write_text(node_xml([[0, 1, 2, 3], [16, 17, 18, 19]]))
    return path


def test_a_saved_node_gives_each_rank_its_cores_memory_gpu_and_ports(saved_node):
    ranks = plan("--topology", saved_node)
    assert [(r["cpus"], r["sockets"], r["numa_nodes"], r["gpu"]["pci"], r["ports"]) for r in ranks] == [
        ("0-3", [0], [0], "0000:01:00.0", ["mlx5_0:1", "mlx5_0:2"]),
        ("16-19", [1], [1], "0000:02:00.0", ["mlx5_1:1", "mlx5_1:2"]),
    ]
    saved_node.write_bytes(b"\xef\xbb\xbf" + saved_node.read_bytes().replace(b"\n", b"\r\n"))
    assert plan("--topology", saved_node) == ranks
    eight = plan("--topology", saved_node, "--ranks", 8, "--cpuset", "0-3,16-19")
    assert len({rank["cpus"] for rank in eight}) == 8


def test_the_plan_warns_of_a_gpu_without_a_rank(saved_node):
    result = program.command("plan", "--topology", saved_node, "--ranks", 1)
    assert "0000:01:00.0" in result.stdout and "1 GPU would have no rank" in result.stderr, result
    assert "ppr:2:node" in result.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--ranks", "0"], "--ranks"),
        (["--cpuset", "3-1"], "runs backwards"),
        (["--cpuset", "8000"], "no CPU is left"),
        (["--topology", "absent.xml"], "cannot read absent.xml"),
        (["--topology", __file__], "lstopo"),
    ],
)
def test_the_plan_refuses_bad_input(options, complaint):
    result = program.command("plan", *options)
    assert result.status == 2 and complaint in result.stderr and not result.stdout, result


@pytest.mark.full
def test_the_plan_is_sound_for_every_public_topology(corpus):
    def hwloc_cpus(path, place):
        words = ["hwloc-calc", "--input", path, "--physical-output", "--intersect", "pu", place]
        return set(map(int, subprocess.run(words, capture_output=True, check=True).stdout.split(b",")))

    paths = sorted((corpus / "hwloc").glob("*.xml"))
    assert paths
    for path in paths:
        if 'type="PU"' not in path.read_text():  # Some were published without their CPUs.
            refused = program.command("plan", "--topology", path)
            assert refused.status == 2 and "no CPU is left" in refused.stderr, refused
            continue
        allowed = hwloc_cpus(path, "all")
        gpus = re.findall(r'pci_busid="([^"]+)" pci_type="03.. \[10de', path.read_text())
        for count in (None, 1, 3, 8, len(allowed), len(allowed) + 5):
            ranks = plan("--topology", path, *(["--ranks", count] if count else []))
            uses = Counter(cpu for rank in ranks for cpu in cpus_of(rank))
            owned = [rank["gpu"]["pci"] for rank in ranks if rank["gpu"]]
            assert set(uses) <= allowed and all(rank["sockets"] and rank["numa_nodes"] for rank in ranks), path
            assert max(uses.values()) == -(-len(ranks) // len(allowed)), (path, count)
            assert len(set(owned)) == len(owned) == min(len(ranks), len(gpus)), (path, count)
            if count is None:
                assert set(uses) == allowed and set(owned) == set(gpus), path
                assert all(cpus_of(r) <= hwloc_cpus(path, f"pci={r['gpu']['pci']}") for r in ranks if r["gpu"]), path


def seat(folder, launcher, *options, environment=None):
    """Placement, and as little else as a run with load can have."""
    words = [
        program.PROGRAM,
        "--profile",
        "quick",
        "--checks",
        "burn",
        "--precisions",
        "fp32",
        "--time-scale",
        "0.02",
        "--output",
        folder / "run",
    ]
    return program.finish(program.start([*launcher, *words, *options], environment), folder / "run")


@needs_two_cpus
def test_the_launchers_binding_is_undone(tmp_path):
    result = seat(tmp_path, ["mpirun", "-np", "1", "--bind-to", "core"], "--device", "cpu")
    assert cpus_of(result.report["ranks"][0]) == set(CPUS)
    assert not placement_findings(result)


@needs_two_cpus
@pytest.mark.parametrize("launcher", [[], ["mpirun", "-np", "1", "--bind-to", "none"]])
def test_the_users_taskset_is_kept(tmp_path, launcher):
    result = seat(tmp_path, ["taskset", "-c", CPUS[-1], *launcher], "--device", "cpu")
    assert cpus_of(result.report["ranks"][0]) == {CPUS[-1]}


@needs_two_cpus
def test_more_ranks_than_cpus_run_with_a_warning(tmp_path):
    launcher = ["taskset", "-c", f"{CPUS[0]},{CPUS[1]}", *program.mpirun(3), "--bind-to", "none"]
    result = seat(tmp_path, launcher, "--device", "cpu")
    assert result.status == 0, result
    assert list(placement_findings(result)) == ["placement.oversubscribed"]
    assert set().union(*map(cpus_of, result.report["ranks"])) == set(CPUS[:2])


def test_device_gpu_without_one_is_a_fault_of_the_set_up(tmp_path):
    result = seat(tmp_path, [], "--device", "gpu", environment={"CUDA_VISIBLE_DEVICES": ""})
    assert result.status == 2 and "placement.no_usable_gpu" in placement_findings(result), result


@pytest.fixture
def two_gpu_node(tmp_path):
    """An environment in which this machine's first two CPUs are sockets, each with a GPU on the bus."""
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    (tmp_path / "node.xml").write_text(node_xml([[CPUS[0]], [CPUS[1]]]))
    return ["taskset", "-c", f"{CPUS[0]},{CPUS[1]}", "env", f"HWLOC_XMLFILE={tmp_path}/node.xml"]


@pytest.fixture
def listing_gpus(two_gpu_node):
    if not (program.BUILD / "liblisted_gpus.so").exists():
        pytest.skip("needs a build with CUDA")
    return [*two_gpu_node, f"LD_PRELOAD={program.BUILD}/liblisted_gpus.so"]


def test_auto_does_not_fall_back_to_the_cpus(tmp_path, two_gpu_node):
    result = seat(tmp_path, [*two_gpu_node, "CUDA_VISIBLE_DEVICES="])
    assert result.status == 2, result
    assert "the PCI bus shows 2 NVIDIA GPUs" in placement_findings(result)["placement.no_usable_gpu"]["message"]
    assert not result.measurements("gemm_rate")


def test_a_port_that_leads_to_nvswitches_is_no_ranks_rail(tmp_path, two_gpu_node):
    bridge = tmp_path / "sys/class/infiniband/mlx5_0"
    for port in "12":
        (bridge / "ports" / port).mkdir(parents=True)
    (bridge / "board_id").write_text("MT_0000001121")
    result = seat(tmp_path, two_gpu_node, "--device", "cpu", "--sysfs-root", tmp_path / "sys")
    assert result.report["ranks"][0]["ports"] == ["mlx5_1:1", "mlx5_1:2"], result


def test_each_rank_sits_beside_the_one_gpu_that_it_sees(tmp_path, listing_gpus):
    per_task = ["sh", "-c", 'LISTED_GPUS=$((2 - OMPI_COMM_WORLD_RANK)) exec "$@"', "sh"]
    result = seat(tmp_path, [*program.mpirun(2), *listing_gpus, *per_task])
    assert [(cpus_of(rank), rank["gpu"]["pci"]) for rank in result.report["ranks"]] == [
        ({CPUS[1]}, "0000:02:00.0"),
        ({CPUS[0]}, "0000:01:00.0"),
    ]
    assert not placement_findings(result)


@pytest.mark.parametrize(("listed", "code"), [("1,2", "placement.gpu_without_rank"), ("1", "placement.gpu_hidden")])
def test_an_untested_gpu_is_reported_with_the_launch_line(tmp_path, listing_gpus, listed, code):
    finding = placement_findings(seat(tmp_path, [*listing_gpus, f"LISTED_GPUS={listed}"]))[code]
    assert "0000:02:00.0" in finding["message"] and "ppr:2:node" in finding["action"]


def test_a_gpu_that_does_not_start_never_passes(tmp_path, listing_gpus):
    result = seat(tmp_path, [*program.mpirun(2), *listing_gpus, "LISTED_GPUS=1,2"])
    assert result.status in (1, 2) and result.outcome("burn") == "incomplete", result
    assert (result.folder / "passed.txt").read_text() == ""
