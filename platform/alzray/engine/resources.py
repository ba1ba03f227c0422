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
from alzray.engine.machine import cluster_address
from alzray.study.spec import Resources

_LEAST_CPU_FITS_AT_ONCE = 4  # further cores become threads, since every fit at once needs its own memory
_GPU_BYTES_PER_JOB = 4e9  # allowed for a CUDA context with deepbet at 256 voxels a side
_MOST_FITS_PER_GPU = 4
_MOST_VALUES_OF_A_SMALL_BATCH = 2e6  # with 64 channels, a layer then takes 0.5 GB
_GPU_STEPS = 10_000  # Ray counts in ten-thousandths of a GPU
_ROUNDING = 1e-9  # without it, 0.3 / 0.1 would round down to 2

_NodeKinds = list[tuple[dict[str, float], int]]  # the resources of each kind of node, and the number of such nodes


@dataclass(frozen=True)
class Team:
    """The workers of one fit."""

    workers: int
    cpus: int
    gpus: float
    cudnn_search: bool = False
    cuda_graphs: bool = True
    may_use_nccl: bool = True  # not if a worker may get a GPU that torch cannot use

    @property
    def per_worker(self) -> dict[str, float]:
        needs: dict[str, float] = {"CPU": self.cpus}
        if self.gpus:
            needs["GPU"] = self.gpus
        return needs


@dataclass(frozen=True)
class Capacity:
    """The nodes that the cluster has, or that its autoscaler may start."""

    nodes: _NodeKinds
    gpus_work: bool = True
    all_gpus_work: bool = True
    gpu_memory_bytes: float = math.inf  # of the smallest GPU, once they have been tried

    @classmethod
    def of_cluster(cls) -> Capacity:
        autoscaled = _autoscaler_limits() if cluster_address() else []
        if autoscaled:
            return cls(autoscaled)
        return cls([(node["Resources"], 1) for node in ray.nodes() if node["Alive"]])

    def total(self, resource: str) -> float:
        return sum(resources.get(resource, 0) * count for resources, count in self.nodes)

    def most_cpus_beside_gpus(self) -> int:
        """On any one node."""
        return int(max(resources.get("CPU", 0) for resources, _ in self.nodes if resources.get("GPU")))

    @property
    def has_gpus(self) -> bool:
        return self.gpus_work and self.total("GPU") > 0

    def room_for(self, needs: dict[str, float]) -> int:
        """How many workers with these needs fit, given that none can span two nodes."""
        room = 0
        for resources, count in self.nodes:
            per_node = min(math.floor(resources.get(name, 0) / amount + _ROUNDING) for name, amount in needs.items())
            room += count * per_node
        return room

    def team(self, asked: Resources, where: str, fits: int | None = None, batch_values: float = math.inf) -> Team:
        """The team that each of `fits` fits gets. `fits` is None for a search, which always has more to run.

        Fits run side by side, which needs no exchange. Those of small batches share a GPU if some would otherwise wait.
        """
        gpus = self._gpus_each(asked)
        are_small = batch_values <= _MOST_VALUES_OF_A_SMALL_BATCH
        if are_small and gpus and asked.gpus_per_worker is None and asked.workers in (None, 1):
            gpus = self._gpu_share(min(fits or math.inf, _MOST_FITS_PER_GPU * self.total("GPU")))
        least_cpus = asked.cpus_per_worker or 1
        room = self.room_for(Team(1, least_cpus, gpus).per_worker)

        workers = asked.workers or 1
        if asked.gpus_per_worker is None and room > 0 and workers <= self.room_for({"CPU": least_cpus}):
            workers = min(workers, room)  # fewer workers on GPUs learn the same model as more on CPUs, and sooner
        self._check_team(Team(workers, least_cpus, gpus), room, where)

        busy_workers = min(room, fits * workers) if fits else room
        if fits and not gpus:
            busy_workers = min(busy_workers, max(workers, _LEAST_CPU_FITS_AT_ONCE))
        cpus = asked.cpus_per_worker or self._cpus_each(busy_workers, gpus)
        return Team(workers, cpus, gpus, bool(asked.cudnn_search), asked.cuda_graphs is not False, self.all_gpus_work)

    def gpu_pool(self, jobs: int) -> Team:
        """Workers for jobs on files. Reading and N4 are on the CPU, so each core gets one, and they share GPUs."""
        share = self._gpu_share(jobs)
        room = self.room_for({"CPU": 1, "GPU": share})
        return Team(workers=max(1, min(jobs, room)), cpus=1, gpus=share)

    def _gpu_share(self, workers: float) -> float:
        """The share with which these all run at once, as far as the cores and the GPUs' memory allow."""
        cores = sum(resources.get("CPU", 0) * count for resources, count in self.nodes if resources.get("GPU"))
        wanted_per_gpu = math.ceil(min(workers, cores) / self.total("GPU"))
        most_per_gpu = self.gpu_memory_bytes / _GPU_BYTES_PER_JOB
        per_gpu = max(1, int(min(wanted_per_gpu, most_per_gpu)))
        return _share_among(per_gpu)

    def _gpus_each(self, asked: Resources) -> float:
        if asked.gpus_per_worker is None or not self.gpus_work:
            return 1.0 if self.has_gpus else 0.0
        if asked.gpus_per_worker == 0:
            return 0.0
        # No share spans two GPUs, but Ray Train counts on the rests adding up, and would wait for room for ever.
        return _share_among(math.floor(1 / asked.gpus_per_worker + _ROUNDING))

    def _cpus_each(self, workers: int, gpus: float) -> int:
        """The most CPUs that each worker can have while `workers` of them run at once."""
        for cpus in (8, 4, 2):
            if self.room_for(Team(1, cpus, gpus).per_worker) >= workers:
                return cpus
        return 1

    def _check_team(self, team: Team, room: int, where: str) -> None:
        if team.workers > 1 and 0 < team.gpus < 1:  # NCCL refuses two workers of one team on one GPU
            raise InputError(
                f"{where}: a share of a GPU is for fits with one worker. Set workers: 1 or gpus_per_worker: 1."
            )
        if team.workers > room:
            noun = "worker" if team.workers == 1 else "workers"
            raise InputError(
                f"{where}: {team.workers} {noun} with {team.cpus} CPU and {team.gpus:g} GPU "
                f"each cannot run, as the cluster can have at most {self.total('CPU'):g} CPUs and "
                f"{self.total('GPU'):g} GPUs. Ask for less, or use a larger cluster."
            )

    def teams_at_once(self, team: Team) -> int:
        return max(1, self.room_for(team.per_worker) // team.workers)


def _share_among(workers: int) -> float:
    """Of one GPU."""
    return max(1, _GPU_STEPS // workers) / _GPU_STEPS


class _Nodes(Settings):
    count: int = Field(ge=1)
    cpus: int = Field(ge=1)
    gpus: int = Field(0, ge=0)


def _autoscaler_limits() -> _NodeKinds:
    """Ray does not tell a job its autoscaler's limits. They are in ALZRAY_NODES, or in the file of `ray up`."""
    given = os.environ.get("ALZRAY_NODES")
    if given:
        kinds = [_Nodes.parse(kind, "ALZRAY_NODES") for kind in listed(parse_yaml(given, "ALZRAY_NODES"))]
        return [({"CPU": kind.cpus, "GPU": kind.gpus}, kind.count) for kind in kinds]
    file = Path.home() / "ray_bootstrap_config.yaml"
    if file.is_file():
        return _limits_of_ray_up(file)
    return []


def _limits_of_ray_up(file: Path) -> _NodeKinds:
    config = parse_yaml(file.read_text(), str(file)) or {}
    limits = []
    for name, kind in config.get("available_node_types", {}).items():
        if not kind.get("resources"):
            continue
        count = min(kind.get("max_workers", 0), config["max_workers"])
        if name == config["head_node_type"]:  # `max_workers` does not count the head
            count += 1
        limits.append((kind["resources"], count))
    return limits
