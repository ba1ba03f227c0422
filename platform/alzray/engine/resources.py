"""What the cluster can give, and what a network fit takes of it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

import ray
from pydantic import Field

from alzray.basics.errors import InputError
from alzray.basics.settings import Settings, listed
from alzray.basics.text import parse_yaml
from alzray.engine.cluster import cluster_address
from alzray.study.spec import Resources

_MOST_DEFAULT_WORKERS = 8  # past this, the small batches of medical cohorts are spread too thin
_LEAST_CPU_FITS_AT_ONCE = 4  # further cores become threads, since every fit at once needs its own memory
_GPU_BYTES_PER_JOB = 4e9  # allowed for a CUDA context with deepbet at 256 voxels a side


@dataclass(frozen=True)
class Team:
    """The workers of one fit."""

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
    gpus_work: bool = True
    gpu_memory_bytes: float = math.inf  # of the smallest GPU, once they have been tried

    @classmethod
    def of_cluster(cls) -> Capacity:
        autoscaled = _may_start() if cluster_address() else []
        return cls(autoscaled or [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]])

    def total(self, resource: str) -> float:
        return sum(resources.get(resource, 0) * count for resources, count in self.nodes)

    @property
    def has_gpus(self) -> bool:
        return self.gpus_work and self.total("GPU") > 0

    def room_for(self, needs: dict[str, float]) -> int:
        """How many workers with these needs fit, given that none can span two nodes."""
        return sum(
            count * min(math.floor(resources.get(name, 0) / amount + 1e-9) for name, amount in needs.items())
            for resources, count in self.nodes
        )

    def team(self, asked: Resources, where: str, fits: int | None = None) -> Team:
        """What each of `fits` fits gets; a search has no end of them.

        Fits run side by side, which needs no exchange. They share GPUs only if some would otherwise stand idle.
        """
        gpus = float(self.has_gpus)
        if asked.gpus_per_worker is not None and self.gpus_work:
            gpus = asked.gpus_per_worker
        cpus = asked.cpus_per_worker or 1
        room = self.room_for(Team(1, cpus, gpus).per_worker)
        workers = asked.workers or 1
        if asked.workers is None and gpus == 1 and fits:
            workers = max(1, min(room // fits, _MOST_DEFAULT_WORKERS))
        elif asked.gpus_per_worker is None and room and workers <= self.room_for({"CPU": cpus}):
            workers = min(workers, room)  # fewer workers on GPUs learn the same model as more on CPUs, and sooner
        if workers > 1 and 0 < gpus < 1:  # NCCL refuses two workers of one team on one GPU
            raise InputError(
                f"{where}: a share of a GPU is for fits with one worker. Set workers: 1 or gpus_per_worker: 1."
            )
        if workers > room:
            raise InputError(
                f"{where}: {workers} worker{'s' * (workers != 1)} with {cpus} CPU and {gpus:g} GPU "
                f"each cannot run, as the cluster can have at most {self.total('CPU'):g} CPUs and "
                f"{self.total('GPU'):g} GPUs. Ask for less, or use a larger cluster."
            )
        busy = min(room, fits * workers) if fits else room
        if fits and not gpus:
            busy = min(busy, max(workers, _LEAST_CPU_FITS_AT_ONCE))
        return Team(workers, asked.cpus_per_worker or self._cpus_each(busy, gpus), gpus)

    def gpu_pool(self, jobs: int) -> Team:
        """Workers for jobs on files. Reading and N4 are on the CPU, so each core gets one, and they share GPUs."""
        cores = sum(resources.get("CPU", 0) * count for resources, count in self.nodes if resources.get("GPU"))
        wanted = math.ceil(min(jobs, cores) / self.total("GPU"))
        per_gpu = max(1, int(min(wanted, self.gpu_memory_bytes / _GPU_BYTES_PER_JOB)))
        share = math.floor(10_000 / per_gpu) / 10_000  # Ray counts in ten-thousandths
        return Team(max(1, min(jobs, self.room_for({"CPU": 1, "GPU": share}))), 1, share)

    def _cpus_each(self, workers: int, gpus: float) -> int:
        for cpus in (8, 4, 2):
            if self.room_for(Team(1, cpus, gpus).per_worker) >= workers:
                return cpus
        return 1

    def teams_at_once(self, team: Team) -> int:
        return max(1, self.room_for(team.per_worker) // team.workers)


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
