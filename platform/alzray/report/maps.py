"""The report's pictures of where a network looks, from held-out visits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from alzray.basics.errors import counted
from alzray.cohort.cohort import Cohort
from alzray.cohort.visits import Form
from alzray.display.blocks import Block
from alzray.display.words import file_stem
from alzray.inputs.catalogue import forms
from alzray.inputs.contract import MAIN, Input
from alzray.mri.scan import Scan
from alzray.report.brain_pictures import heat_figure, with_template
from alzray.report.cautions import chance_caution
from alzray.stages.results import Findings
from alzray.tables.writing import write_csv

_MOST_VISITS = 12
_LEAST_VISITS_PER_STRATUM = 3
_SHOWN_REGIONS = 12
_NO_SALIENCY = "None can be drawn, since the network passes no gradient back to its input."


def map_blocks(findings: Findings) -> Iterator[Block]:
    plan = findings.plan
    form_of = forms(plan.inputs)
    for name in findings.fitted_models:
        fit = findings.outcomes[name][plan.splits[0].name].refits[0]
        shown = [used for used in fit.recipe.inputs if form_of[used] in (Form.VOLUME, Form.PICTURE)]
        if not (fit.is_network and shown and len(fit.predict)):
            continue
        from alzray.models.networks.network import Network

        network = fit.model()
        assert isinstance(network, Network)
        rows = _some_of_each_stratum(plan.cohort, fit.predict)
        explained = network.explain(findings.fitting.data.visits.take(rows, fit.recipe.reads))
        spec = plan.inputs.get(shown[0])  # None for a part, such as crops, whose voxels have no fixed place
        caution = chance_caution(findings, name)
        whom = f"the mean over {counted(len(rows), 'held-out subject')}"
        where = shown[0]
        slices_each = len(explained["input"]) // len(rows)
        if form_of[shown[0]] == Form.PICTURE and slices_each > 1:  # a visit's slices may lie in different planes
            explained = {kind: values[slices_each // 2 :: slices_each] for kind, values in explained.items()}
            where = f"the middle slice of {shown[0]}"
        note = f"How much each place in {where} moves the prediction: {whom}"
        if "saliency" in explained:
            yield from _map(name, "saliency", explained, spec, note, caution)
        else:
            yield Block(f"Saliency of {name}", _NO_SALIENCY)
        if "attention" in explained:
            yield from _map(name, "attention", explained, spec, f"Where the network attends: {whom}", caution)
            if len(explained["attention"]) == len(rows):
                yield from _attention_by_stratum(name, explained, spec, plan.cohort, rows, caution)
        if len(explained.get("prototype_distance", [])) == len(rows):
            yield _prototypes(name, explained["prototype_distance"], plan.cohort, rows)


def _some_of_each_stratum(cohort: Cohort, visits: np.ndarray) -> np.ndarray:
    """One visit of each subject, since a subject's visits often stand together."""
    visits = visits[np.sort(np.unique(cohort.subjects[visits], return_index=True)[1])]
    strata = cohort.strata[visits]
    each = max(_LEAST_VISITS_PER_STRATUM, _MOST_VISITS // len(set(strata)))
    return np.sort(np.concatenate([visits[strata == stratum][:each] for stratum in np.unique(strata)]))


def _attention_by_stratum(
    model: str, explained: dict[str, np.ndarray], spec: Input | None, cohort: Cohort, rows: np.ndarray, caution: str
) -> Iterator[Block]:
    for stratum, is_member in cohort.by_stratum().items():
        own = is_member[rows]
        if own.any() and not own.all():
            part = {kind: explained[kind][own] for kind in ("input", "attention")}
            note = f"The mean over {counted(int(own.sum()), 'held-out subject')}"
            yield from _map(model, "attention", part, spec, note, caution, stratum)


def _map(
    model: str,
    kind: str,
    explained: dict[str, np.ndarray],
    spec: Input | None,
    note: str,
    caution: str,
    stratum: str = "",
) -> Iterator[Block]:
    title = f"{kind.capitalize()} of {model} in {stratum}" if stratum else f"{kind.capitalize()} of {model}"
    heat = explained[kind].mean(axis=0)
    placed = spec.as_map(MAIN, heat) if spec else None
    attachments = {}
    if placed:
        from alzray.mri.read import write_scan

        suffix = f"-{file_stem(stratum)}" if stratum else ""
        attachments[f"maps/{model}-{kind}{suffix}.nii.gz"] = partial(write_scan, placed)
    if not (placed and spec and spec.is_in_mni_space):
        figure = heat_figure(explained["input"].mean(axis=0), heat, None, kind.capitalize())
        yield Block(title, figure, f"{note}, on their mean input. {caution}", attachments)
        return
    figure = heat_figure(*with_template(placed), kind.capitalize())
    yield Block(title, figure, f"{note}, on the template. {caution}", attachments)
    if kind == "saliency" and heat.any():
        yield _by_region(model, placed)


def _by_region(model: str, heat: Scan) -> Block:
    from alzray.mri.regions.summary import sums_by_region

    sums = sums_by_region(heat)
    rows = [[own.name, round(100 * own.share, 2), round(own.density, 2)] for own in sums]
    note = (
        "Summed over the template's regions, so places are as exact as the registration. "
        "A density of 2 is twice the brain's mean per mL. The second file has every region."
    )
    table = pd.DataFrame(rows, columns=["Region", "Share (%)", "Density"])
    attachments = {f"maps/{model}-saliency.csv": partial(write_csv, table)}
    return Block(f"Saliency of {model} by region", table.head(_SHOWN_REGIONS), note, attachments)


def _prototypes(model: str, distances: np.ndarray, cohort: Cohort, rows: np.ndarray) -> Block:
    """A network with prototypes has one for each stratum."""
    names = np.array(cohort.target.stratum_names)
    columns = {
        "Held-out visit": np.arange(len(rows)) + 1,
        cohort.target.stratum_word.capitalize(): names[cohort.strata[rows]],
        "Nearest": names[distances.argmin(axis=1)],
    }
    for name, own in zip(names, distances.T, strict=True):
        columns[f"Distance to {name}"] = own.astype(float).round(3)
    return Block(f"Nearest prototypes of {model}", pd.DataFrame(columns))
