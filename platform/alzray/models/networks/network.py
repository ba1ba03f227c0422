"""The contract of a family, kept once for all networks."""

from __future__ import annotations

import abc
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from alzray.basics.device import default_device
from alzray.basics.errors import InputError
from alzray.basics.files import read_json, write_json
from alzray.cohort.dealing import set_aside, strata
from alzray.cohort.visits import Arrays, Columns, Form, Series, Visits
from alzray.models.catalogue import built_in_families
from alzray.models.contract import Model, Recipe, Training, Watch
from alzray.models.encoder import Encoder
from alzray.models.networks.augment import augment
from alzray.models.networks.loop import Loop, Monitored, pass_size
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.parts import AsWholeBatch, Part
from alzray.models.networks.precision import at_precision
from alzray.models.networks.samples import Samples, in_batches
from alzray.models.networks.settings import TrainingSettings
from alzray.targets.catalogue import KINDS

_VISITS_TO_RESCALE_BY = 256
# Training may have fitted in memory only through bfloat16 or several workers, which a prediction has not.
_MOST_VALUES_PREDICTED_AT_ONCE = 2**22


class Network(Model):
    """A family needs only `version`, `takes` and `build`."""

    version = 4
    predicts_as_since = 1
    targets: ClassVar[tuple[str, ...]] = tuple(KINDS)  # the target brings the loss
    is_network = True
    libraries: ClassVar[tuple[str, ...]] = ("torch",)
    Settings: ClassVar[type[TrainingSettings]] = TrainingSettings  # a subclass adds the family's own `params`
    takes: ClassVar[Form]
    as_channels: ClassVar[bool] = False  # whether a visit's slices enter together
    net: Net

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings: Any = self.Settings.parse(recipe.params)
        self.encoder: Encoder | None = None
        self.shapes: list[list[int]] = []  # of one sample of each array input, then of the table if there is one
        self.gain = 1.0  # by which the arrays are multiplied
        self.outputs = recipe.target.network_outputs
        self.prior = torch.zeros(0)
        self.curve: list[dict[str, float]] = []

    @abc.abstractmethod
    def build(self, fresh: bool) -> Net:
        """The network from `self.shapes` to `self.outputs`. `fresh` is false if stored weights will be loaded."""

    def prepare(self, sample: torch.Tensor) -> torch.Tensor:
        """A fixed change to one (channels, ...) sample, such as resizing."""
        return sample

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        return cls.Settings.parse(dict(params), where).model_dump(mode="json")

    @classmethod
    def settings_in_effect(cls, recipe: Recipe) -> dict[str, Any]:
        unused = cls.Settings.parse(recipe.params).unused(recipe)
        return {key: value for key, value in super().settings_in_effect(recipe).items() if key not in unused}

    @classmethod
    def deciding_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**params, "micro_batch_size": None}

    @classmethod
    def caveat(cls, params: Mapping[str, Any]) -> str:
        return "" if params["class_weights"] else "the classes were not weighted"

    @classmethod
    def batch_values(cls, recipe: Recipe, visits: Visits) -> float:
        if recipe.family not in built_in_families():  # its layers may have any size
            return math.inf
        settings = cls.Settings.parse(recipe.params)
        if settings.micro_batch_size:  # the user has found its batch too large for a GPU
            return math.inf
        sample_values = getattr(settings, "side", 0) ** 2
        for name in recipe.inputs:
            given = visits.inputs[name]
            if isinstance(given, Arrays):
                first = given[int(given.present().argmax())]
                sample_values += first.size if cls.as_channels else first[0].size
        return settings.batch_size * sample_values

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        if not hasattr(cls, "takes"):
            raise InputError(f"the family {cls.__name__} must say what it takes, as in `takes = Form.VOLUME`.")
        return "" if list(forms) == [cls.takes] else f"one input that gives {cls.takes}"

    def fit(self, training: Training, watch: Watch | None = None) -> None:
        watch = watch or Watch()
        validation = None
        if self.settings.needs_validation:
            training, validation = self._with_subjects_set_aside(training)
        tables = [name for name in self.recipe.inputs if self._joins_the_table(training.visits.inputs[name])]
        if tables:
            self.encoder = Encoder(tables)
            rows, _ = self.encoder.fit_transform(training.visits, training.subjects)
            if len(rows) != len(training.labels):
                raise InputError(f"{self.recipe.family} takes one vector per visit, not one per slice.")
        is_ours = self.recipe.family in built_in_families()  # other code may count on the input's own units
        if is_ours and self.takes is Form.VOLUME:
            self.gain = self.samples(training.visits).gain_if_tiny()
        samples = self._labelled_samples(training, self.settings)
        self.shapes = samples.shapes()
        self._set_prior(self.recipe.target.prior(training.labels, self.recipe.target.weights(training.subjects)))
        torch.manual_seed(self.recipe.seed)  # so that every worker starts from the same weights
        self._place(self.build(fresh=True))
        self.net.adapt(batch for batch, _ in samples.stream(self._batches(samples)))
        loop = Loop(
            net=self.net,
            training=samples,
            validation=self._labelled_samples(validation, self.settings) if validation else None,
            criterion=partial(self._losses, self.settings),
            seed=self.recipe.seed,
            watch=watch,
            monitored=self._monitored(watch.monitored) if watch.monitored else None,
            sample_shapes=self.shapes,
            hits=self.recipe.target.hits if self.recipe.target.is_diagnosis else None,
        )
        self.curve = loop.run(self.settings)
        seen = training.take(np.random.default_rng(0).permutation(len(training.labels))[:_VISITS_TO_RESCALE_BY])
        prior = self.recipe.target.rescaled_prior(self.prior.tolist(), lambda: (self.predict(seen.visits), seen.labels))
        self._set_prior(prior)

    @torch.no_grad()
    def predict(self, visits: Visits) -> np.ndarray:
        target = self.recipe.target
        samples = self.samples(visits)
        shapes = samples.shapes()
        if shapes != self.shapes:
            raise InputError(f"the network takes samples of size {self.shapes[0]}, but this is {shapes[0]}. Resize it.")
        values = []
        for batch in samples.exact_stream(self._batches(samples)):
            values.append(target.values_of(self.net(batch).double(), self.prior))
        return target.pooled(torch.cat(values).cpu().numpy(), samples.visit_of)

    def explain(self, visits: Visits) -> dict[str, np.ndarray]:
        """Per sample: the first array `input`, its `saliency`, and what the network itself shows.

        A network that cuts the gradient off from its input has no saliency.
        """
        samples = self.samples(visits)
        found = defaultdict(list)
        for batch in samples.exact_stream(self._batches(samples)):
            given = batch.arrays[0].requires_grad_()
            # These two also keep the gradient clear of torch's faulty kernels.
            with at_precision("float32"), AsWholeBatch(Part(0, len(given), len(given)), 1, torch.Generator()):
                logits = self.net(batch)
            (gradient,) = torch.autograd.grad(self.recipe.target.severity(logits).sum(), given, allow_unused=True)
            with torch.no_grad():
                maps = {"input": given.mean(dim=1)}
                if gradient is not None:
                    # Multiplied by a z-scored input, it would favour dark fluid over grey matter, which lies near 0.
                    maps["saliency"] = (gradient.abs() * (given != 0)).mean(dim=1)
                for name, values in (maps | self.net.insights(batch)).items():
                    found[name].append(values.cpu().numpy())
        return {name: np.concatenate(parts) for name, parts in found.items()}

    def facts(self) -> dict[str, Any]:
        from torch.utils.flop_counter import FlopCounterMode

        blanks = [torch.zeros(1, *shape, device=default_device()) for shape in self.shapes]
        batch = Batch(blanks[:-1], table=blanks[-1]) if self.encoder else Batch(blanks)
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            self.net(batch)
        parameters = sum(parameter.numel() for parameter in self.net.parameters())
        return {"parameters": parameters, "flops": counter.get_total_flops(), "curve": self.curve}

    def save(self, folder: Path) -> None:
        tables = self.encoder.inputs if self.encoder else []
        described = {"shapes": self.shapes, "tables": tables, "prior": self.prior.tolist(), "gain": self.gain}
        write_json(folder / "network.json", described)
        weights = {key: value.contiguous().clone() for key, value in self.net.state_dict().items()}
        save_file(weights, folder / "weights.safetensors")
        if self.encoder:
            self.encoder.save(folder)

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "network.json")
        self.shapes = stored["shapes"]
        self.gain = stored.get("gain", 1.0)
        self._set_prior(stored.get("prior", []))  # formats 1 and 2 knew only classes, which have none
        if stored["tables"]:
            self.encoder = Encoder(stored["tables"])
            self.encoder.load(folder)
        self._place(self.build(fresh=False))
        self.net.load_state_dict(load_file(folder / "weights.safetensors"))
        self.net.eval()

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        return self.encoder.filled(visits) if self.encoder else {}

    def _monitored(self, held: Training) -> Monitored:
        plain = TrainingSettings()
        return Monitored(self._labelled_samples(held, plain), partial(self._losses, plain))

    def _labelled_samples(self, training: Training, settings: TrainingSettings) -> Samples:
        weights = self.recipe.target.weights(training.subjects)
        if settings.class_weights:
            weights = self.recipe.target.training_weights(training.labels, training.subjects)
        return self.samples(training.visits, training.labels, weights / weights.mean())

    def samples(self, visits: Visits, labels: np.ndarray | None = None, weights: np.ndarray | None = None) -> Samples:
        tables = self.encoder.inputs if self.encoder else ()
        given = [visits.inputs[name] for name in self.recipe.inputs if name not in tables]
        is_series = self.takes is Form.SERIES or isinstance(given[0], Series)
        return Samples(
            arrays=[values for values in given if isinstance(values, Arrays)],
            table=self.encoder.transform(visits)[0] if self.encoder else None,
            as_channels=self.as_channels,
            prepare=self.prepare,
            preparation=self._preparation(),
            augment=lambda batch, seeds: augment(batch, self.settings, seeds, is_series),
            gain=self.gain,
            labels=np.zeros(len(visits), dtype=np.int64) if labels is None else labels,
            visit_weights=np.ones(len(visits)) if weights is None else weights,
        )

    def _batches(self, samples: Samples) -> list[np.ndarray]:
        most = max(1, _MOST_VALUES_PREDICTED_AT_ONCE // sum(map(math.prod, self.shapes)))
        return in_batches(np.arange(len(samples)), min(pass_size(self.settings), most))

    def _joins_the_table(self, values: Columns | Arrays) -> bool:
        """A vector does, unless it is the network's only input."""
        return isinstance(values, Columns) or (len(self.recipe.inputs) > 1 and values[0].ndim == 2)

    def _preparation(self) -> str:
        """Networks that prepare their samples alike share those that are kept on the device."""
        if type(self).prepare is Network.prepare:
            return ""
        own_settings = self.settings.model_dump(exclude=set(TrainingSettings.model_fields))
        return repr([self.recipe.family, own_settings])

    def _set_prior(self, prior: list[Any]) -> None:
        self.prior = torch.tensor(prior, dtype=torch.float64, device=default_device())

    def _place(self, net: Net) -> None:
        self.net = net.to(default_device())
        if self.recipe.family in built_in_families():  # other code may `view` its maps, which needs the usual layout
            channels_last(self.net)

    def _with_subjects_set_aside(self, training: Training) -> tuple[Training, Training]:
        """The visits to learn from, and those to stop early by."""
        target = self.recipe.target
        subject_strata = strata(training.subjects, target.strata(training.labels))
        is_subject_aside = set_aside(subject_strata, self.settings.validation_fraction, self.recipe.seed)
        is_aside = is_subject_aside.loc[training.subjects].to_numpy()
        if not is_aside.any():
            raise InputError(
                f"early stopping needs at least two training subjects in a {target.stratum_word}; set `patience: 0`."
            )
        return training.take(np.flatnonzero(~is_aside)), training.take(np.flatnonzero(is_aside))

    def _losses(self, settings: TrainingSettings, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return self.recipe.target.loss(outputs.float(), labels, self.prior, settings)


def channels_last(net: Net) -> Net:
    """Convolutions follow their weights' layout, and channels-last is the faster one on CPUs and GPUs alike."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}  # by the number of axes
    for parameter in net.parameters():
        if parameter.ndim in layouts:
            parameter.data = parameter.data.to(memory_format=layouts[parameter.ndim])
    return net
