"""Our modules for deepbet's networks, against the TorchScript that they replace."""

from pathlib import Path

import pytest
import torch
from deepbet.utils import DATA_PATH

from alzray.mri.linknet import load_linknet


@pytest.mark.skipif(not hasattr(torch.jit, "load"), reason="this torch cannot load TorchScript")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["bbox_model.pt", "model.pt"])
def test_the_networks_give_what_deepbets_own_give(name):
    archive = Path(DATA_PATH, "models", name)
    knots = torch.rand(1, 1, 6, 6, 6, generator=torch.Generator().manual_seed(0))
    scan = torch.nn.functional.interpolate(knots, (64, 96, 64), mode="trilinear")
    with torch.no_grad():
        theirs = torch.jit.load(archive)(scan)
    assert theirs[0, 1].std() > 0.1
    torch.testing.assert_close(load_linknet(archive)(scan)[:, 0], theirs[:, 1], rtol=0, atol=1e-4)
