"""The regions network and the grey-matter map, on real heads of old people."""

import copy

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import ndimage

import alzray
from alzray.inputs.catalogue import parse_input
from alzray.inputs.contract import Output, Raw, Source, named_numbers
from alzray.inputs.kinds.mri import brain_of
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.regions.atlas import BY_NAME, STRUCTURES, among, region_names
from alzray.mri.regions.edges import with_cortex_to_its_edge, with_cortex_to_its_surface, with_ventricles_to_their_edge
from alzray.mri.regions.segment import WEIGHTS, load_network
from alzray.mri.regions.summary import sums_by_region
from alzray.mri.regions.volumes import alzheimer_regions, lobes, regions
from alzray.mri.scan import Scan, dice
from alzray.mri.template import mni_grid
from alzray.mri.temporal import temporal_crops
from alzray.segmenter.drawn_heads import DrawnHeads
from alzray.segmenter.hemispheres import LabelledHead
from alzray.segmenter.muon import Muon
from alzray.segmenter.regions import RegionsSegmenter, _has_even_sides, _starting_weights, losses
from helpers import command

MRI = parse_input({"kind": "mri", "column": "t1", "spacing_mm": 4}, "t1")
REGIONS = parse_input({"kind": "regions", "source": "t1"}, "anatomy")


def with_brain(scan, voxels):
    brain, to_scan = brain_of(scan)
    crops = temporal_crops(Scan(np.asarray(voxels, dtype=np.float32), brain.affine), to_scan)
    return REGIONS.compute(Raw(sources=[Source(Output({"brain": voxels, "temporal": crops}, scan.facts))]))


@pytest.fixture(scope="module")
def segmented(data, tmp_path_factory):
    """Two scans of a patient of 87, whose hippocampi FreeSurfer gives 4.6 mL, and a labelled brain of 90."""
    out = tmp_path_factory.mktemp("segmented")
    oldest = pd.read_csv(data / "oasis1-labelled/scans.csv").query("Age == 90").iloc[0]
    scans = [*sorted(data.glob("oasis1-heads/scans/OAS1_0179*")), data / "oasis1-labelled" / oldest["t1"]]
    assert "3 of 3 done" in command("segment", *scans, "--out", out)
    return out, pd.read_csv(out / "regions.csv", dtype={"name": str}), data / "oasis1-labelled" / oldest["labels"]


@pytest.fixture(scope="module")
def head(data):
    scan = MRI.compute(Raw([sorted(data.glob("ixi-2mm-older/t1/*"))[0]]))
    return scan, with_brain(scan, scan.arrays["brain"])


def test_every_region_has_one_number_and_one_name_and_the_weights_are_small():
    assert len(regions()) == len(region_names()) == sum(1 + structure.is_paired for structure in STRUCTURES)
    assert regions()["left_hippocampus"] == [48] and alzheimer_regions()["right_temporal_horn"] == [49]
    assert sorted(lobes()["temporal_lobe"]) == sorted(lobes()["left_temporal_lobe"] + lobes()["right_temporal_lobe"])
    assert not set(lobes()) & set(regions()) and WEIGHTS.stat().st_size < 10e6


def test_the_oldest_brain_has_the_regions_that_were_drawn(segmented):
    out, table, drawn = segmented
    ours, manual = nib.load(out / f"{table['name'][2]}_regions.nii.gz"), nib.load(drawn)
    assert np.allclose(ours.affine, manual.affine, atol=1e-3)
    ours, manual = np.asarray(ours.dataobj), np.asarray(manual.dataobj)
    shared = [number for number in region_names() if (manual == number).any()]
    assert len(shared) > 125 and np.mean([dice(ours == number, manual == number) for number in shared]) > 0.70
    assert table["left_hippocampus_ml"][2] == pytest.approx((ours == 48).sum() / 1000, rel=0.01)


def test_the_oldest_brains_large_lesions_are_no_cortex(segmented):
    out, table, drawn = segmented
    ours, manual = (np.asarray(nib.load(file).dataobj) for file in (out / f"{table['name'][2]}_regions.nii.gz", drawn))
    deep_white = ndimage.binary_erosion(np.isin(manual, [44, 45]))
    assert among("cortex")[ours[deep_white]].sum() / 1000 < 10  # mL


def test_a_patients_two_scans_agree_with_each_other_and_with_freesurfer(segmented):
    _, table, _ = segmented
    first, second = (table.loc[row, [f"{name}_ml" for name in regions()]].astype(float) for row in (0, 1))
    assert np.median(np.abs(first / second - 1)) < 0.03
    assert first["left_hippocampus_ml"] + first["right_hippocampus_ml"] == pytest.approx(4.6, rel=0.15)
    assert table["left_amygdala_per_icv"][0] == pytest.approx(first["left_amygdala_ml"] / table["icv_ml"][0], rel=1e-3)


def test_the_maps_hold_the_grey_matter_that_the_table_gives(segmented):
    out, table, _ = segmented
    maps = [alzray.read_scan(out / f"{name}_gm.nii.gz") for name in table["name"]]
    for row, modulated in zip(table.itertuples(), maps, strict=True):
        assert modulated.grid.is_same(mni_grid(1.5)) and modulated.data.min() == 0
        assert modulated.data.sum() * modulated.grid.voxel_ml == pytest.approx(row.grey_matter_ml, rel=0.02)
        percent = alzray.read_scan(out / f"{row.name}_grey_percent.nii.gz")
        assert percent.data.sum() / 100 * percent.grid.voxel_ml == pytest.approx(row.grey_matter_ml, rel=0.01)
        thalamus = tuple(np.linalg.solve(modulated.affine, [-10, -18, 8, 1])[:3].round().astype(int))
        assert 0.3 < modulated.data[thalamus] < 1.1  # and not squeezed into its inner half
        assert 0.15 < row.fluid_per_icv < 0.4
    alike = np.corrcoef([modulated.data[maps[0].data > 0.1] for modulated in maps])
    assert alike[0, 1] > 0.97 > alike[0, 2] > 0.5
    assert (out / "qc.html").read_text().count("planes of the regions") == 3


def test_a_shrunken_hippocampus_is_a_finding(head):
    scan, found = head
    brain, labels = np.array(scan.arrays["brain"]), found.arrays["labels"]
    hippocampus = labels == 48
    brain[hippocampus] = np.median(brain[among("lateral ventricle")[labels]])
    shrunken = with_brain(scan, brain)
    before, after = (named_numbers(own, ["ml"]) for own in (found, shrunken))
    assert REGIONS.rejection(shrunken.facts) == REGIONS.rejection(found.facts) == ""
    assert after["left_hippocampus_ml"] < 0.3 * before["left_hippocampus_ml"]
    assert after["right_hippocampus_ml"] == pytest.approx(before["right_hippocampus_ml"], rel=0.03)


@pytest.mark.parametrize("fault", ["inverted", "noise", "half missing", "flat"])
def test_a_failed_segmentation_gives_its_reason(head, fault):
    scan, _ = head
    brain = np.array(scan.arrays["brain"], dtype=np.float32)
    inside = brain > 0
    spoilt = {
        "inverted": 1.01 - brain,
        "noise": np.random.default_rng(0).uniform(0.1, 1, brain.shape),
        "half missing": brain * (np.arange(len(brain)) > 0.4 * len(brain))[:, None, None],
        "flat": ndimage.gaussian_filter(brain, 6),
    }[fault]
    assert "its segmentation failed" in REGIONS.rejection(with_brain(scan, spoilt * inside).facts)


def test_a_brain_whose_top_lies_outside_the_scan_is_not_measured(head):
    scan, found = head
    brain, _ = brain_of(scan)
    assert found.facts["segmentation"]["cut_mm2"] == 0
    top = np.flatnonzero(brain.data.any(axis=(0, 1)))[-1]
    assert "the scan's edge cuts" in REGIONS.rejection(with_brain(scan, brain.data[:, :, : top - 7]).facts)


def test_heat_is_summed_where_it_lies():
    grid = mni_grid(2)
    places = np.moveaxis(np.indices(grid.shape), 0, -1) * 2 + grid.affine[:3, 3]
    heat = np.exp(-np.square(places - [-28, -22, -15]).sum(axis=-1) / 30)
    sums = sums_by_region(Scan(heat, grid.affine))
    assert sums[0].name == "left hippocampus" and sum(own.share for own in sums) == pytest.approx(1)


def test_training_draws_what_the_shipped_network_has_learnt(head):
    scan, found = head
    brain, to_scan = brain_of(scan)
    heads = DrawnHeads([LabelledHead(brain, found.arrays["labels"], to_scan)])
    batch, targets = next(heads.augmented_stream([np.arange(1)], seeds=np.array([0])))
    untrained, shipped = RegionsSegmenter().to(targets.device), RegionsSegmenter()
    shipped.network = load_network()
    with torch.no_grad():
        assert losses(shipped(batch), targets).max() < 1 and losses(untrained(batch), targets).min() > 4


def test_a_head_is_drawn_alike_whoever_draws_it_and_beside_whichever_others(head, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # as the spare processes are
    scan, found = head
    brain, to_scan = brain_of(scan)
    heads, seeds = [LabelledHead(brain, found.arrays["labels"], to_scan)] * 2, np.array([5, 6])
    together, _ = next(DrawnHeads(heads).augmented_stream([np.array([0, 1])], seeds))
    alone, _ = next(DrawnHeads(heads, drawers=1).augmented_stream([np.array([1])], seeds))
    views = together.arrays[0]
    torch.testing.assert_close(alone.arrays[0], views[2:], atol=1e-3, rtol=0)
    assert not torch.allclose(views[:2], views[2:], atol=0.1)


def test_muon_steps_equally_far_in_each_direction_and_resumes():
    torch.manual_seed(0)
    layer, settings = torch.nn.Conv3d(16, 32, 2), TrainingSettings(learning_rate=0.01)
    layer.to(memory_format=torch.channels_last_3d)

    def step(optimizer):
        before = [parameter.detach().clone() for parameter in layer.parameters()]
        layer.weight.grad = (gradient * torch.logspace(-1, 0, 32)[:, None]).view(layer.weight.shape)
        layer.bias.grad = torch.ones(32)
        optimizer.step()
        return [then - now.detach() for then, now in zip(before, layer.parameters(), strict=True)]

    gradient, first = torch.randn(32, 128), Muon(list(layer.parameters()), settings)
    of_weight, of_bias = step(first)
    singular_values = torch.linalg.svdvals(of_weight.flatten(1))
    assert singular_values.max() < 2 * singular_values.min() and (of_weight.flatten(1) * gradient).sum() > 0
    torch.testing.assert_close(of_bias, torch.full((32,), 0.01))
    gradient, resumed = torch.randn(32, 128), Muon(list(layer.parameters()), settings)
    resumed.load_state_dict(copy.deepcopy(first.state_dict()))
    torch.testing.assert_close(step(resumed), step(first))


def test_labels_with_their_sides_mixed_up_are_not_trained_on(data):
    files = data.glob("ixi-2mm-older/dlmuse/*")
    heads = [LabelledHead(None, alzray.read_scan(file).data.astype(np.uint8), None) for file in files]
    assert sum(not _has_even_sides(head) for head in heads) == 2


def test_training_goes_on_only_from_a_regions_network(tmp_path):
    started = RegionsSegmenter(_starting_weights(WEIGHTS))
    assert torch.equal(started.network.position, load_network().position.cpu())
    for other in (
        WEIGHTS.parents[1] / "hippocampus/weights.safetensors",
        WEIGHTS.with_name("WEIGHTS.md"),
        tmp_path / "x",
    ):
        with pytest.raises(alzray.InputError, match="holds no regions network"):
            _starting_weights(other)


@pytest.mark.parametrize("spacing_mm", [1.0, 1.2, 2.0])
def test_grey_voxels_beside_the_cortex_join_it_and_a_deep_lesion_stays_white(spacing_mm):
    cortex, white = BY_NAME["precuneus"].left, BY_NAME["parietal white matter"].left
    depth_mm = np.broadcast_to(np.arange(40)[:, None, None] * spacing_mm, (40, 20, 20))
    labels = np.where(depth_mm < 3.9, cortex, white).astype(np.uint8)
    is_next_layer = (labels == white) & np.roll(labels == cortex, 1, axis=0)
    is_lesion = (depth_mm > 14) & (depth_mm < 18)
    image = np.where((labels == cortex) | is_next_layer | is_lesion, 0.6, 1.0).astype(np.float32)
    affine = np.diag([spacing_mm] * 3 + [1])
    found = with_cortex_to_its_edge(Scan(labels, affine), Scan(image, affine))
    assert np.array_equal(found.data, np.where(is_next_layer, cortex, labels))


def test_cortex_that_is_partly_fluid_does_not_darken_the_level_of_its_inner_edge():
    cortex, white = BY_NAME["precuneus"].left, BY_NAME["parietal white matter"].left
    layers = [(0, 0.1)] * 4 + [(cortex, 0.3), (cortex, 0.7), (white, 0.8)] + [(white, 1)] * 12
    labels, image = (np.tile(np.array(own)[:, None, None], (1, 8, 8)) for own in zip(*layers, strict=True))
    affine = np.diag([2, 2, 2, 1])
    found = with_cortex_to_its_edge(Scan(labels.astype(np.uint8), affine), Scan(image.astype(np.float32), affine))
    assert found.data[4:8, 0, 0].tolist() == [cortex] * 3 + [white]


@pytest.mark.parametrize("spacing_mm", [0.9, 1.25, 2])
def test_a_ventricle_takes_the_fluid_beside_it_but_no_lesion_cistern_or_hippocampus(spacing_mm):
    names = ("temporal horn", "temporal white matter", "temporal pole", "hippocampus")
    horn, white, cortex, hippocampus = (BY_NAME[name].left for name in names)
    labels, image = np.full((24, 12, 12), white, np.uint8), np.ones((24, 12, 12), np.float32)
    labels[:4], image[:4] = horn, 0.2
    labels[20:], image[20:] = cortex, 0.6
    image[4, :3] = image[10] = 0.4  # mostly fluid, beside the horn and far from it
    image[4, 3:6] = 0.7  # a lesion
    labels[4, 6:9], labels[4, 9:], image[4, 6:] = 0, hippocampus, 0.2
    affine, expected = np.diag([spacing_mm] * 3 + [1]), labels.copy()
    expected[4, :3] = horn
    assert np.array_equal(with_ventricles_to_their_edge(Scan(labels, affine), Scan(image, affine)).data, expected)


@pytest.mark.parametrize("spacing_mm", [1.2499999, 1.2500001])
def test_rounding_in_a_header_does_not_decide_how_far_the_cortex_grows(spacing_mm):
    cortex, white = BY_NAME["precuneus"].left, BY_NAME["parietal white matter"].left
    layers = [(cortex, 0.6)] * 4 + [(white, 0.6)] * 3 + [(white, 1)] * 25
    labels, image = (np.tile(np.array(own)[:, None, None], (1, 8, 8)) for own in zip(*layers, strict=True))
    affine = np.diag([spacing_mm] * 3 + [1])
    found = with_cortex_to_its_edge(Scan(labels.astype(np.uint8), affine), Scan(image.astype(np.float32), affine))
    assert (found.data[:, 0, 0] == cortex).sum() == 6


def test_the_cortex_takes_one_voxel_of_what_is_as_bright_outside_it():
    cortex, white = BY_NAME["precuneus"].left, BY_NAME["parietal white matter"].left
    ventricle = BY_NAME["lateral ventricle"].left
    layers = [(0, 0.5)] * 3 + [(cortex, 0.6)] * 4 + [(white, 1)] * 4 + [(ventricle, 0.2)] * 4
    labels, image = (np.tile(np.array(own)[:, None, None], (1, 4, 4)) for own in zip(*layers, strict=True))
    image[2, 1] = 0.3  # nearer to fluid
    found = with_cortex_to_its_surface(Scan(labels.astype(np.uint8), np.eye(4)), Scan(image, np.eye(4))).data
    assert found[:3, :2, 0].tolist() == [[0, 0], [0, 0], [cortex, 0]]
