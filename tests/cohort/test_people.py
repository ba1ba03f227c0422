"""One person under two ids is refused, and different people never are."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.basics.errors import InputError
from helpers import people, study_of, with_pictures

NO_IDS = {"subject": None, "each_row_is_a_person": True}


def check(frame, folder, **changes):
    return alzray.check(study_of(frame, folder, **changes))


@pytest.mark.parametrize(
    "spelling",
    [
        *("{id}_m0{visit}", "{id}_v{visit}", "{id}-{visit}", "{id}_ses{visit}", "{id} visit {visit}", "{id}V{visit}"),
        *("{id}.{visit}", "{id}{letter}", "{id}_202{visit}-03-01", "{id} ({visit})", "{id}_q{letter}", "T{visit}_{id}"),
        "{id}{visit}",
    ],
)
@pytest.mark.parametrize("columns", [slice(None), ["id", "dx", "marker", "noise"]], ids=["with sex", "without"])
def test_ids_that_carry_the_visit_are_refused(tmp_path, spelling, columns):
    frame = people()
    frame["id"] = [spelling.format(id=id_, visit=at % 2 + 1, letter="ab"[at % 2]) for at, id_ in enumerate(frame["id"])]
    inputs = {"clinical": {"kind": "table", "columns": ["marker", "noise"]}}
    with pytest.raises(InputError, match="look like one person"):
        check(frame.loc[:, columns], tmp_path, inputs=inputs)
    assert check(frame.loc[:, columns], tmp_path, inputs=inputs, distinct_people=True)


@pytest.mark.parametrize("suffix", ["b", "-2", "#2", "_v2_T1w", "_2_457"])
@pytest.mark.parametrize("repeats", [20, 60])
def test_a_suffix_on_second_visits_alone_is_refused(tmp_path, suffix, repeats):
    frame = people()
    frame["id"] = frame["id"].str.replace("person", "AB2_") + np.where(frame.index % 2, suffix, "")
    with pytest.raises(InputError, match="look like one person"):
        check(frame[(frame.index % 2 == 0) | (frame.index < 2 * repeats)], tmp_path)


def test_joined_cohorts_that_each_number_their_controls_first_are_different_people(tmp_path):
    first, second = (people(visits=1, seed=seed).sort_values("dx").assign(id=range(60)) for seed in (0, 1))
    second.drop(columns="sex").to_csv(tmp_path / "second.csv", index=False)
    files = {"a": str(tmp_path / "cohort.csv"), "b": str(tmp_path / "second.csv")}
    assert check(first, tmp_path, cohort=files, inputs={"clinical": {"kind": "table", "columns": ["marker", "noise"]}})


def test_joined_cohorts_that_share_a_third_of_their_people_are_refused(tmp_path):
    first, second = (people(150, visits=1, seed=seed) for seed in (0, 1))
    second[:50] = first[:50].assign(age=first["age"] + 1, marker=first["marker"] + 0.1)
    second.to_csv(tmp_path / "second.csv", index=False)
    with pytest.raises(InputError, match="The joined cohorts have the same ids"):
        check(first, tmp_path, cohort={"a": str(tmp_path / "cohort.csv"), "b": str(tmp_path / "second.csv")})


def test_a_single_second_visit_is_known_by_its_suffix(tmp_path):
    frame = people(visits=1)
    again = frame[:1].assign(id="person000_m12", noise=0.5)
    with pytest.raises(InputError, match="'person000' and 'person000_m12' look like one person"):
        check(pd.concat([frame, again]), tmp_path)


@given(
    seed=st.integers(0, 999),
    per_site=st.sampled_from([2, 4, 10, 30]),
    spelling=st.sampled_from(["site{0}-{1}", "{0:03d}_S_{1:04d}", "{0}.{1}", "site{0}_m{1:02d}"]),
    with_sex=st.booleans(),
)
def test_people_numbered_within_sites_are_not_refused(tmp_path_factory, seed, per_site, spelling, with_sex):
    frame, rng = people(120, visits=1, seed=seed), np.random.default_rng(seed)
    site, number = np.divmod(np.arange(120), per_site)
    frame["id"] = [spelling.format(*pair) for pair in zip(site + 1, number + 1, strict=True)]
    frame = frame.assign(site=site, scanner=site % 3, noise=(frame["noise"] + rng.normal(size=120)[site]).round(3))
    inputs = {"clinical": {"kind": "table", "columns": ["marker", "noise"]}}
    assert check(frame if with_sex else frame.drop(columns="sex"), tmp_path_factory.mktemp("sites"), inputs=inputs)


def test_a_sites_id_is_not_a_persons_even_if_each_site_has_one_class(tmp_path):
    frame = with_pictures(people(visits=1).sort_values("dx"), tmp_path).assign(site_id=np.arange(60) // 3)
    inputs = {"clinical": {"kind": "image", "column": "picture"}}
    assert check(frame[["id", "dx", "picture", "site_id"]], tmp_path, inputs=inputs)


def test_matched_pairs_are_two_people(tmp_path):
    frame = people(60, visits=2).assign(dx=["CN", "AD"] * 60, marker=np.random.default_rng(1).normal(size=120))
    assert check(frame.assign(id=frame["dx"] + "-" + frame["id"]), tmp_path)


@pytest.mark.parametrize("shared", [60, 3])
def test_joined_cohorts_with_the_same_people_are_refused(tmp_path, shared):
    frame = people()
    later = frame[1::2].assign(id=[id_ if at < shared else f"new{at}" for at, id_ in enumerate(frame["id"][1::2])])
    later.to_csv(tmp_path / "later.csv", index=False)
    files = {"first": str(tmp_path / "cohort.csv"), "later": str(tmp_path / "later.csv")}
    with pytest.raises(InputError, match="The joined cohorts have the same ids"):
        check(frame[::2], tmp_path, cohort=files)


@pytest.mark.parametrize("copied", [60, 4])
@pytest.mark.parametrize("with_ids", [False, True])
def test_rows_pasted_twice_are_refused(tmp_path, copied, with_ids):
    frame = people(visits=1)
    frame = pd.concat([frame, frame[:copied]]).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=f"{copied} of the rows stand more than once"):
        check(frame.assign(id=range(len(frame))), tmp_path, **{} if with_ids else NO_IDS)


@given(seed=st.integers(0, 999), items=st.integers(1, 12), rows=st.sampled_from([40, 200, 1000]))
def test_equal_answers_to_a_questionnaire_are_not_copies(tmp_path_factory, seed, items, rows):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=rows)
    frame = pd.DataFrame((trait[:, None] + rng.normal(0, 0.5, (rows, items))).round().clip(0, 3)).add_prefix("item")
    frame["total"], frame["age"] = frame.sum(axis=1), rng.integers(60, 90, rows)
    inputs = {"clinical": {"kind": "table", "columns": list(frame)}}
    folder = tmp_path_factory.mktemp("items")
    assert check(frame.assign(dx=["CN", "AD"] * (rows // 2)), folder, inputs=inputs, real=[7, 8, 9], **NO_IDS)


@pytest.mark.parametrize("changes", [NO_IDS, {"subject": "image"}])
def test_a_column_that_names_the_person_is_noticed(tmp_path, changes):
    frame = people().rename(columns={"id": "Subject ID"}).assign(image=np.arange(120) * 17)
    with pytest.raises(InputError, match="Set `subject: Subject ID`"):
        check(frame, tmp_path, **changes)


@pytest.mark.parametrize("how", ["joined", "tested"])
def test_two_releases_of_oasis_are_kept_apart(tmp_path, how):
    first, second = (people(visits=1, seed=n).assign(id=[f"OAS{n}_{at:04d}" for at in range(60)]) for n in (1, 2))
    second.to_csv(other := tmp_path / "second.csv", index=False)
    joined = {"cohort": {"a": str(tmp_path / "cohort.csv"), "b": str(other)}}
    with pytest.raises(InputError, match="OASIS-1 and OASIS-2 share people"):
        check(first, tmp_path, **joined if how == "joined" else {"evaluation": {"test": {"cohort": str(other)}}})


@pytest.mark.parametrize("copy", ["one typo", "plus noise", "with converters", "in odd codes"])
def test_a_near_copy_of_the_label_is_refused_unless_it_is_intended(tmp_path, copy):
    frame, rng = people(120, visits=1), np.random.default_rng(0)
    group = frame["dx"].where(frame.index >= 6, "converted")
    frame["copy"] = {
        "one typo": frame["dx"].where(frame.index != 0, "AD"),
        "plus noise": (frame["dx"] == "AD") + rng.normal(0, 0.25, 120),
        "with converters": group,
        "in odd codes": group.map({"AD": 2, "CN": 1, "converted": 3}),
    }[copy]
    table = {"kind": "table", "columns": ["marker", "copy"]}
    with pytest.raises(InputError, match=r"column 'copy' all but gives the label: alone, it has AUC 0\.9"):
        check(frame, tmp_path, inputs={"clinical": table})
    assert check(frame, tmp_path, inputs={"clinical": table | {"intended": ["Copy"]}})


def test_the_real_oasis_2_table_passes_and_its_leaks_do_not(data, tmp_path):
    frame = pd.read_csv(data / "oasis-tables/oasis_longitudinal.csv")
    columns = ["M/F", "Age", "EDUC", "SES", "MMSE", "eTIV", "nWBV", "ASF"]

    def check_oasis(frame, more=(), **changes):
        label = {"column": "CDR", "classes": {"CN": [0], "impaired": {"min": 0.5}}}
        inputs = {"clinical": {"kind": "table", "columns": [*columns, *more]}}
        return check(frame, tmp_path, **{"subject": "Subject ID", "label": label, "inputs": inputs} | changes)

    assert check_oasis(frame)
    with pytest.raises(InputError, match="column 'Group' all but gives the label"):
        check_oasis(frame, ["Group"])
    suffixed = frame["Subject ID"] + "-" + frame["Visit"].astype(str)
    with pytest.raises(InputError, match="look like one person"):
        check_oasis(frame.drop(columns="MRI ID").assign(**{"Subject ID": suffixed}))
    with pytest.raises(InputError, match="stand more than once"):
        check_oasis(pd.concat([frame.query("Visit == 1")] * 2)[[*columns, "CDR"]], **NO_IDS)
