import os
import tomllib
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import as_if_installed

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


TESTS = Path(__file__).parent


@pytest.fixture(scope="session", autouse=True)
def installed_plugins(tmp_path_factory):
    """The example plugin, and a network family, for this process and all that it starts."""
    from alzray.basics.installed import plugins

    site, example = tmp_path_factory.mktemp("site"), TESTS / "example_plugin"
    as_if_installed(tomllib.loads((example / "pyproject.toml").read_text())["project"], site)
    families = {"dense": "dense_network:Dense"}
    as_if_installed({"name": "dense-network", "version": "1", "entry-points": {"alzray.families": families}}, site)
    with pytest.MonkeyPatch.context() as patch:
        for folder in (site, example):
            patch.syspath_prepend(folder)
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        plugins.cache_clear()
        yield site


@pytest.fixture(scope="session", autouse=True)
def home(installed_plugins, tmp_path_factory):
    """No test touches the user's own cache, store or cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALZRAY_HOME", str(folder := tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session", autouse=True)
def stand_in_gpu():
    """tests/models/test_gpu_rules.py runs other tests again with this."""
    if not os.environ.get("ALZRAY_TEST_STAND_IN_GPU"):
        yield
        return
    from gpu_stand_in import on_a_stand_in_gpu

    with on_a_stand_in_gpu():
        yield


@pytest.fixture(scope="module")
def engine(home):
    """One real Ray for the rest of a file. While it runs, small studies use it too, and take several times as long."""
    from alzray.engine.work import Engine
    from alzray.store.place import Place

    with Engine(Place(home)) as started:
        started.capacity()
        yield started


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ALZRAY_TEST_DATA"):
        pytest.skip("needs real data: set ALZRAY_TEST_DATA")
    return Path(os.environ["ALZRAY_TEST_DATA"]).absolute()
