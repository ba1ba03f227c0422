"""`alzray promote` and `alzray rollback`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from alzray.basics.errors import InputError
from alzray.gate.checks import Assessment, Check
from alzray.gate.in_study import against_champion, in_its_study, target_summary
from alzray.gate.on_cohort import on_new_cohort
from alzray.registry.promotion import CAUTIONS, EVIDENCE, crown, record, roll_back
from alzray.registry.store import explained, open_client
from alzray.registry.versions import CHAMPION, MlflowClient, ModelVersion, get_version, require_version
from alzray.store.place import Place
from alzray.targets.catalogue import summarised_target

_UNCHANGED = "Check `alzray ui` before you try again."


@dataclass(frozen=True)
class Decision:
    """What the gate found.

    Attributes:
        promoted: Whether the version is now the champion.
        findings: The cautions, and then a line for each check.
        version: The number of the version that was judged.
    """

    promoted: bool
    findings: list[str]
    version: str


def promote(
    name: str, version: str | int, margin: float = -0.02, cohort: str | Path | None = None, override: str | None = None
) -> Decision:
    """Makes a version the champion, if it passes the gate. The decision is recorded with the version.

    Args:
        name: The registered model, which is usually the study's name.
        version: A version's number, or "@challenger".
        margin: How far its score may fall below the present champion's.
        cohort: A table of labelled subjects that neither version trained on, to test them on.
        override: A reason to promote it even if it fails.

    Returns:
        Whether it was promoted, and why.

    Raises:
        InputError: If there is no such version, or `cohort` has subjects that one of them trained on.

    Example:
        >>> decision = alzray.promote("oasis1", "@challenger")
        >>> print(decision.promoted, *decision.findings, sep="\\n")
    """
    if override is not None and not override.strip():
        raise InputError("an override needs a reason, which is recorded with the version.")
    file = Place.of(cohort) if cohort else None
    if file and not file.exists():
        raise InputError(f"{file}: there is no such file.")
    with explained(_UNCHANGED):
        client = open_client()
        candidate = require_version(client, name, str(version))
        if EVIDENCE not in candidate.tags:
            raise InputError(f"{name} version {version} was not registered by alzray, so it has no evidence to judge.")
        champion = get_version(client, name, f"@{CHAMPION}")
        if champion and champion.version == candidate.version:
            return Decision(True, [f"Version {candidate.version} is the champion already."], str(candidate.version))
        found = _assessed(client, candidate, champion, margin, file)
        cautions = [f"caution: {caution}" for caution in found.cautions]
        checks = list(map(str, found.checks))
        if all(check.passed for check in found.checks):
            is_promoted, outcome = True, "promoted"
        elif override:
            is_promoted, outcome = True, f"promoted by override ({override})"
        else:
            is_promoted, outcome = False, "refused"
        record(client, name, candidate.version, "; ".join([outcome, *checks, *cautions]))
        if is_promoted:
            crown(client, name, candidate.version)
        return Decision(is_promoted, cautions + checks, str(candidate.version))


def rollback(name: str) -> str | None:
    """Undoes the last promotion.

    Args:
        name: The registered model.

    Returns:
        The version that is the champion again, or None if there was none before.

    Example:
        >>> alzray.rollback("oasis1")
    """
    with explained(_UNCHANGED):
        return roll_back(open_client(), name)


def _assessed(
    client: MlflowClient, candidate: ModelVersion, champion: ModelVersion | None, margin: float, cohort: Place | None
) -> Assessment:
    found = Assessment(in_its_study(candidate), candidate.tags.get(CAUTIONS, "").splitlines())
    obstacle = _why_incomparable(candidate, champion) if champion else ""
    if champion and obstacle:
        found.checks.append(
            Check(False, f"version {champion.version}, the champion, {obstacle}, so cannot be compared")
        )
    elif cohort:
        outside = on_new_cohort(client, candidate, champion, margin, cohort)
        found.checks += outside.checks
        found.cautions += outside.cautions
    elif champion:
        found.checks.append(against_champion(client, candidate, champion, margin))
    return found


def _why_incomparable(candidate: ModelVersion, champion: ModelVersion) -> str:
    if EVIDENCE not in champion.tags:
        return "was not registered by alzray"
    if target_summary(champion) != target_summary(candidate):
        return f"has other {summarised_target(target_summary(candidate)).labels_word}"
    return ""
