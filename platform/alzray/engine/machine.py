"""What there is to run on: a cluster to join, or this machine's cores. Asking does not import Ray."""

from __future__ import annotations

import os
import sys


def cluster_address() -> str:
    """The cluster that the user named, or "" for a private one."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    return "" if address == "local" else address


def is_ray_running() -> bool:
    """At the user's address, or in this process."""
    return bool(cluster_address()) or ("ray" in sys.modules and sys.modules["ray"].is_initialized())


def allowed_cpus() -> int:
    """joblib knows the limits of a container and of `taskset`, but not SLURM's."""
    import joblib

    allocated = os.environ.get("SLURM_CPUS_ON_NODE")
    cpus = int(joblib.cpu_count())
    return min(cpus, int(allocated)) if allocated else cpus
