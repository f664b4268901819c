"""Faults that need more hardware than one machine has. Each is a unit test that plants it before the real judge."""

from dataclasses import dataclass

import program


@dataclass
class SimulatedRow:
    fault: str
    code: str
    suite: str
    test: str  # It demands the code and the exact list of culprits.
    ran_on = "simulation"

    def judge(self, _folder):
        result = program.finish(
            program.start([program.BUILD / f"tests/{self.suite}_tests", f"--gtest_filter={self.test}"])
        )
        passed = result.status == 0 and "[  PASSED  ] 1 test." in result.stdout
        return passed, passed, result


SIMULATED = [
    (
        "A failed call on one of several GPUs",
        "burn.device_error",
        "src_checks_burn",
        "*AFailedCallStopsItsOwnGpuAlone/host",
    ),
    (
        "One GPU's last bits differ",
        "burn.odd_digest",
        "src_checks_burn",
        "BurnJudge.TheMajorityOfLikeGpusSettlesADigest",
    ),
    (
        "Two GPUs' last bits differ",
        "burn.digests_disagree",
        "src_checks_burn",
        "BurnJudge.TheMajorityOfLikeGpusSettlesADigest",
    ),
    ("One slow core of 16", "burn.slow_core", "src_checks_burn", "BurnJudge.NamesTheSlowCoreThatTheTotalHides"),
    ("One slow SM", "kernels.slow_sm", "src_checks_kernels", "KernelsJudge.NamesTheSlowSmThatTheTotalHides"),
    ("Slow GPU memory", "memory.slow_gpu", "src_checks_memory", "MemoryJudge.AGpuIsHeldToItsPeersAndToItsModel"),
    ("A slow NUMA node", "memory.slow_host", "src_checks_memory", "MemoryJudge.ANumaNodeIsJudgedByTheSumOfItsRanks"),
    ("A slow path between NUMA nodes", "memory.slow_numa_path", "src_checks_memory", "NumaPaths.AreHeldToLikeHosts"),
    ("A C2C link down", "pcie.chip_link_down", "src_checks_pcie", "Superchips.AreHeldToTheirChipToChipLinks"),
    (
        "A PCIe link that is slow under load",
        "pcie.link_degraded",
        "src_checks_health",
        "PciePaths.UnderLoadOutweighThoseAtIdle",
    ),
    ("Slow copies to one GPU", "pcie.slow_copy", "src_checks_pcie", "Copies.AreJudgedAgainstPeersAndTheLink"),
    (
        "Slow copies to all GPUs at once",
        "pcie.slow_together",
        "src_checks_pcie",
        "Copies.TogetherAreJudgedByEachNodesSum",
    ),
    (
        "Slow copies between GPUs",
        "pcie.slow_peer_copy",
        "src_checks_pcie",
        "PeerCopies.BlameTheGpuThatAllSlowPairsShare",
    ),
    ("SMs without a majority", "kernels.no_majority", "src_checks_kernels", "KernelsJudge.NamesTheSmOrTheCore"),
    ("Slow kernels", "kernels.slow_gpu", "src_checks_kernels", "KernelsJudge.FailsOnlyAGpuThatIsSlowAgainAndAgain"),
    ("HPL: a slow node", "hpl.slow_node", "src_checks_hpl", "HplJudge.FailsANodeThatIsALittleSlowOnlyOnItsSecondRun"),
    (
        "HPL: wrong only across nodes",
        "hpl.unlocated_wrong_answer",
        "src_checks_hpl",
        "HplJudge.NamesTheSmallestPartThatGaveAWrongAnswer",
    ),
    (
        "HPL: over HPL.dat's threshold",
        "hpl.above_threshold",
        "src_checks_hpl",
        "HplJudge.BlamesNoHostForAStricterThreshold",
    ),
    (
        "HPL: a node under the contract",
        "hpl.node_below_contract",
        "src_site",
        "Ordered.EachNodeIsHeldToItsOwnTypesScore",
    ),
    (
        "A port under the contract",
        "links.below_contract",
        "src_site",
        "Ordered.APortIsBlamedOnlyWhereOthersShowThatItCanBeMet",
    ),
    ("A latency over the contract", "links.latency_above_contract", "src_site", "Ordered.ALatencyIsACeiling"),
    ("HPL: under the contract", "hpl.below_contract", "src_checks_hpl", "HplJudge.HoldsAFullRunToTheContract"),
    (
        "Bad uplinks, switches unknown",
        "links.bad_path",
        "src_checks_links",
        "LinkBlame.BadUplinksDrainNoNodeWhereTheSwitchesAreNotKnown",
    ),
    (
        "A loss only with all pairs at once",
        "links.congestion",
        "src_checks_links",
        "LinkBlame.ALossUnderLoadIsGradedByTheBlockingRatio",
    ),
    ("A slow rail", "links.slow_rail", "src_checks_links", "LinkBlame.AWholeRailIsBlamedRatherThanItsNodes"),
    (
        "Slow collectives in a node",
        "collectives.slow_node",
        "src_checks_collectives",
        "CollectivesJudge.WeighsSlownessUnderTheSitesLimit",
    ),
    (
        "A node that slows every group",
        "collectives.slow_member",
        "src_checks_collectives",
        "CollectivesJudge.WeighsSlownessUnderTheSitesLimit",
    ),
    (
        "Collectives under the site's floor",
        "collectives.below_floor",
        "src_checks_collectives",
        "CollectivesJudge.HoldsTheBestSizeAgainstTheSitesFloor",
    ),
    (
        "The nccl command under NCCL_TESTS_MIN_BW",
        "collectives.below_min_bw",
        "src_checks_collectives",
        "CollectivesJudge.FailsATableUnderTheLeastRateAndDrainsNobody",
    ),
    (
        "A slow all-reduce through one node's adapters",
        "collectives.slow_adapters",
        "src_checks_collectives",
        "Loopback.FailsANodeThatStaysFarBelowItsAdaptersRate",
    ),
    (
        "Wrong data that does not return",
        "collectives.untraced_wrong_data",
        "src_checks_collectives",
        "CollectivesJudge.BlamesTheCulpritAndNotItsWitnesses",
    ),
    (
        "Training: two ranks that disagree for good",
        "train.no_majority",
        "src_checks_train",
        "Train.AStalemateDrainsOnlyANodeThatHoldsAllSides",
    ),
    (
        "Training: a GPU 8% slow",
        "train.slow_rank",
        "src_checks_train",
        "Train.NamesOneOfFourGpusThatIsEightPercentSlow",
    ),
    ("Training: a slow node", "train.slow_node", "src_checks_train", "Train.NamesANodeWhoseRanksAreSlowOnlyTogether"),
    (
        "A device that sags under the combined load",
        "combined.slow_device",
        "src_checks_combined",
        "Combined.NamesTheDeviceThatLosesMuchMore",
    ),
    (
        "A port that sags under it",
        "combined.slow_port",
        "src_checks_combined",
        "Combined.NamesTheSlowPortAndNotItsPartners",
    ),
    (
        "A port that errs under it",
        "combined.link_error",
        "src_checks_combined",
        "Combined.NamesThePortThatErrsAndNotItsPartners",
    ),
    (
        "A GPU that the driver lacks",
        "health.gpu_missing",
        "src_checks_health",
        "GpuCounts.NameTheCauseOfEachDifference",
    ),
    ("An adapter off the bus", "health.off_the_bus", "src_checks_health", "PciBus.NamesADeviceThatNoLongerAnswers"),
    (
        "A GPU off the NVLink fabric",
        "health.gpu_off_fabric",
        "src_checks_health",
        "GpuCounts.AGpuOffTheFabricIsNamedAlthoughCudaListsIt",
    ),
    ("Thermal slowdown", "health.thermal_slowdown", "src_checks_health", "StandIn.OnlyThePowerCapMayHoldTheClockDown"),
    ("The power brake", "health.power_brake", "src_checks_health", "StandIn.OnlyThePowerCapMayHoldTheClockDown"),
    (
        "Hardware slowdown",
        "health.hardware_slowdown",
        "src_checks_health",
        "StandIn.OnlyThePowerCapMayHoldTheClockDown",
    ),
    ("A missing adapter", "health.port_missing", "src_checks_health", "PortHealth.PeersShowWhatANodeCannotSeeItself"),
    ("A dead RoCE rail", "health.rail_down", "src_checks_health", "PortHealth.ADeadRoceRailFailsAndDrainsNothing"),
    ("Less memory than its peers", "health.hardware_missing", "src_checks_health", "Uniformity.NamesTheMinority"),
    ("Less than was ordered", "health.not_as_ordered", "src_site", "Order.NamesWhatIsShort"),
    ("Slower than the baseline", "rank.slower_than_baseline", "src_site", "Baseline.TellsOneSlowNodeFromASlowCluster"),
    ("Two hosts that lose each other", "rank.stall_not_located", "src_verdict", "StallJudge.CannotTellTwoEndsApart"),
]


def simulated_rows():
    return (SimulatedRow(*row) for row in SIMULATED)
