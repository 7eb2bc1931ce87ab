import os
from pathlib import Path

import pytest


def pytest_generate_tests(metafunc):
    """Give `evaluation_case` every file that the golden folder holds."""
    if "evaluation_case" in metafunc.fixturenames:
        cases = sorted((golden_folder() / "evaluation").glob("*.npz"))
        assert cases, f"no evaluation cases in {golden_folder()}"
        metafunc.parametrize("evaluation_case", cases, ids=lambda path: path.stem)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


def golden_folder():
    return Path(os.environ.get("MSTA3D_GOLDEN") or Path(__file__).parent / "golden")


@pytest.fixture(scope="session")
def golden_file():
    return golden_folder() / "msta3d_small.npz"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, which cannot be shipped under their terms."""
    if not os.environ.get("MSTA3D_TEST_DATA"):
        pytest.skip("set MSTA3D_TEST_DATA to a folder of real scans")
    return Path(os.environ["MSTA3D_TEST_DATA"])
