import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own cache, store or cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALZRAY_HOME", str(folder := tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session")
def engine(home):
    """One real Ray for every test that runs in this process."""
    from alzray.engine.work import Engine

    with Engine(home) as started:
        started.capacity()
        yield started


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ALZRAY_TEST_DATA"):
        pytest.skip("needs real data: set ALZRAY_TEST_DATA")
    return Path(os.environ["ALZRAY_TEST_DATA"]).absolute()
