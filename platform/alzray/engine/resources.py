"""What the cluster can give, and what a network fit takes of it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

import ray
from pydantic import Field

from alzray.errors import InputError
from alzray.settings import Settings, listed
from alzray.study.spec import Resources
from alzray.text import parse_yaml

_MOST_DEFAULT_WORKERS = {"GPU": 8, "CPU": 4}  # past these, the small batches of medical cohorts are spread too thin


@dataclass(frozen=True)
class Group:
    workers: int
    cpus: int
    gpus: float

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})


@dataclass(frozen=True)
class Capacity:
    """Each kind of node with the number that the cluster has, or that its autoscaler may start."""

    nodes: list[tuple[dict[str, float], int]]

    @classmethod
    def of_cluster(cls) -> Capacity:
        autoscaled = _may_start() if os.environ.get("RAY_ADDRESS", "local") != "local" else []
        return cls(autoscaled or [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]])

    def total(self, resource: str) -> float:
        return sum(resources.get(resource, 0) * count for resources, count in self.nodes)

    def room_for(self, needs: dict[str, float]) -> int:
        """How many workers with these needs fit, given that none can span two nodes."""
        return sum(
            count * min(math.floor(resources.get(name, 0) / amount + 1e-9) for name, amount in needs.items())
            for resources, count in self.nodes
        )

    def group(self, asked: Resources, where: str, searching: bool = False) -> Group:
        """A search runs many one-worker trials side by side, unless `workers` is set."""
        gpus = asked.gpus_per_worker if asked.gpus_per_worker is not None else float(self.total("GPU") > 0)
        room = self.room_for(Group(1, asked.cpus_per_worker or 1, gpus).per_worker)
        # NCCL refuses two workers of one group on one GPU.
        alone = searching or 0 < gpus < 1
        workers = asked.workers or (1 if alone else max(1, min(room, _MOST_DEFAULT_WORKERS["GPU" if gpus else "CPU"])))
        if workers > 1 and 0 < gpus < 1:
            raise InputError(
                f"{where}: a share of a GPU is for fits with one worker. Set workers: 1 or gpus_per_worker: 1."
            )
        if workers > room:
            raise InputError(
                f"{where}: {workers} worker{'s' * (workers != 1)} with "
                f"{asked.cpus_per_worker or 1} CPU and {gpus:g} GPU "
                f"each cannot run, as the cluster can have at most {self.total('CPU'):g} CPUs and "
                f"{self.total('GPU'):g} GPUs. Ask for less, or use a larger cluster."
            )
        spare = [
            n
            for n in (8, 4, 2)
            if self.room_for(Group(1, n, gpus).per_worker) >= (room if gpus or searching else workers)
        ]
        return Group(workers, asked.cpus_per_worker or next(iter(spare), 1), gpus)

    def groups_at_once(self, group: Group) -> int:
        return max(1, self.room_for(group.per_worker) // group.workers)


class _Nodes(Settings):
    count: int = Field(ge=1)
    cpus: int = Field(ge=1)
    gpus: int = Field(0, ge=0)


def _may_start() -> list[tuple[dict[str, float], int]]:
    """Ray does not tell a job its autoscaler's limits. They are in ALZRAY_NODES, or in the file of `ray up`."""
    if given := os.environ.get("ALZRAY_NODES"):
        kinds = [_Nodes.parse(kind, "ALZRAY_NODES") for kind in listed(parse_yaml(given, "ALZRAY_NODES"))]
        return [({"CPU": kind.cpus, "GPU": kind.gpus}, kind.count) for kind in kinds]
    file = Path.home() / "ray_bootstrap_config.yaml"
    config = (file.is_file() and parse_yaml(file.read_text(), str(file))) or {}
    return [
        (kind["resources"], min(kind.get("max_workers", 0), config["max_workers"]) + (name == config["head_node_type"]))
        for name, kind in config.get("available_node_types", {}).items()
        if kind.get("resources")
    ]
