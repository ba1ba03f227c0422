"""What a package needs to add a family of networks."""

from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings

__all__ = ["Batch", "Net", "Network", "TrainingSettings"]
