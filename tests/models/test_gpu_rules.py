"""The tests of the torch code once more, on a stand-in GPU that refuses a tensor on the wrong device."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from gpu_stand_in import GpuRules

TESTS = Path(__file__).parents[1]
# Ray's workers and CTranslate2 would look for a real driver.
SELECTED = {
    "golden/test_golden.py": "cnn or shallow or transfer or mri or hippocampus or regions or grey or sonified",
    "models/test_networks.py": "not two_workers",
    "models/test_conformance.py": "contract and (dsc_cnn or own_network)",
    "mri/test_regions.py": "draws",
    "audio/test_sonify.py": "bands or batch or yamnet",
    "text/test_pretrained.py": "long_text",
}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda own: own + torch.ones(2),
        lambda own: own.numpy(),
        lambda own: torch.ones(2)[own > 0],
        lambda own: own.long() @ own.long(),
        lambda own: torch.rand(2, device=own.device, generator=torch.Generator()),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_would(mistake):
    with GpuRules():
        mistake(torch.ones(2))
        with pytest.raises(RuntimeError, match="CUDA stand-in"):
            mistake(torch.ones(2).to("cuda") * 2)


@pytest.mark.long
@pytest.mark.parametrize(("file", "names"), SELECTED.items(), ids=SELECTED)
def test_every_tensor_is_on_the_right_device(file, names):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", TESTS / file, "-k", names]
    done = subprocess.run(command, env=os.environ | {"ALZRAY_TEST_STAND_IN_GPU": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
