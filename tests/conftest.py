import itertools
import os
from pathlib import Path

import program
import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow suites")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if "full" not in item.keywords]
    for item in items:
        if item.get_closest_marker("gpu") and not program.has_gpu():
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture
def run(tmp_path):
    """A quick-profile run into a fresh folder: run("--checks", "burn", ranks=2)."""
    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def run_once(*options, **how):
        folder = next(folders)
        if how.get("ranks") == 2:
            options = ("--config", program.ROOT / "tests/support/noisy_cores.toml", *options)
        return program.command("--profile", "quick", "--output", folder, *options, folder=folder, **how)

    return run_once


@pytest.fixture
def corpus():
    if not os.environ.get("CLUSTERSTRESS_CORPUS"):
        pytest.skip("CLUSTERSTRESS_CORPUS is not set")
    return Path(os.environ["CLUSTERSTRESS_CORPUS"])
