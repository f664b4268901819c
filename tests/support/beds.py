"""The test beds: hosts in network namespaces, an emulated machine with verbs devices, and virtual GPUs."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import program
import pytest

BEDS = program.ROOT / "tests" / "beds"


class NetnsCluster:
    """Hosts node1, node2 and so on. MPI runs over mgmt0; rail0 and rail1 are shaped."""

    def __init__(self, hosts):
        self.hosts = hosts
        self._script = ["env", f"CLUSTERSTRESS_BED=cs{os.getpid()}", str(BEDS / "netns-cluster")]

    def call(self, *words):
        subprocess.run([*self._script, *map(str, words)], check=True, timeout=60)

    def rate(self, host, rail, rate):
        self.call("rate", host, rail, rate)

    def cut(self, host, link):
        """The link, which may be mgmt0, stays up and drops everything."""
        self.call("cut", host, link)

    def mend(self, host, link):
        self.call("mend", host, link)

    def mpirun(self, ranks=None, by_host=False):
        """A launcher for program.start(). By default each host has one rank.

        Rank R runs on node R % hosts + 1, unless `by_host` gives each host consecutive ranks.
        """
        ranks = ranks or self.hosts
        mapping = f"ppr:{ranks // self.hosts}:node" if by_host else "node"
        return [*self._script, "mpirun", "-np", str(ranks), "--map-by", mapping]

    def mpirun_on(self, hosts, ranks):
        """The same on some of the hosts, such as "node3,node4"."""
        return ["env", f"CLUSTERSTRESS_BED_HOSTS={hosts}", *self.mpirun(ranks)]

    def run(self, folder, *options, ranks=None, environment=None, timeout=300):
        """A quick-profile run into `folder`."""
        command = [*self.mpirun(ranks), program.PROGRAM, "--profile", "quick", "--output", folder, *options]
        return program.finish(program.start(command, environment), folder, timeout)


@contextmanager
def netns_cluster(hosts, rate="1gbit"):
    """Skips the test where namespaces cannot be made. Whatever still runs on the hosts at the end is killed."""
    if os.geteuid() != 0 or not shutil.which("tc") or subprocess.run(["unshare", "--net", "true"]).returncode != 0:
        pytest.skip("network namespaces need root and iproute2")
    if not program.uses_open_mpi():
        pytest.skip("the hosts are joined by Open MPI")
    cluster = NetnsCluster(hosts)
    try:
        cluster.call("up", hosts, rate)
        yield cluster
    finally:
        cluster.call("down")


def rdma_vm(script, folder, timeout=600):
    """Runs a shell script in `folder`, on two sockets with the Soft-RoCE ports rxe0:1 and rxe1:1."""
    missing = [
        tool for tool in ("qemu-system-x86_64", "busybox", "cpio", "rdma", "apt-cache") if not shutil.which(tool)
    ]
    if missing:
        pytest.skip(f"rdma-vm needs {', '.join(missing)}")
    if subprocess.run(["apt-cache", "show", "linux-image-amd64"], capture_output=True).returncode != 0:
        pytest.skip("rdma-vm needs Debian's kernel package, linux-image-amd64")
    return program.finish(program.start([BEDS / "rdma-vm", script], cwd=folder), folder, timeout)


def virtual_gpus(nodes, gpus, *options, folder, environment=None, bed_options=()):
    """A run into `folder` on one card, shown as node1, node2 and so on with `gpus` each."""
    command = [BEDS / "virtual-gpus", *bed_options, nodes, gpus, program.PROGRAM, *options, "--output", folder]
    return program.finish(program.start(command, environment), folder)
