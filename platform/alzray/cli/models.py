"""Commands on registered models: predict, promote, rollback and ui."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alzray.basics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()
Name = Annotated[str, typer.Argument(help="The registered model, usually the study's name.")]


@commands.command()
def predict(
    model_uri: Annotated[str, typer.Argument(help="models:/NAME/VERSION or models:/NAME@champion.")],
    cohort: Annotated[Path, typer.Argument(help="A table with the model's columns; no label is needed.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    maps: Annotated[
        Path | None, typer.Option(help="A folder for each scan's saliency and attention, as NIfTI.")
    ] = None,
) -> None:
    """Predict from raw files with a registered model."""
    from alzray.commands.predict import predict_to_file
    from alzray.store.addresses import as_given

    predicted = predict_to_file(model_uri, cohort, out, maps)
    failed = predicted[predicted["predicted"] == ""]
    if len(failed) == len(predicted):
        raise InputError(f"no row could be predicted. Row 0: {failed['problem'].iloc[0]}. {out} has every reason.")
    print(f"Predicted {len(predicted) - len(failed)} of {len(predicted)} rows into {as_given(out)}")
    print(_decision_rule(predicted))
    meanings = {
        "problem": "have a problem",
        "filled": "had empty or unknown cells, which were filled with typical values",
        "far_from_training": "are far from the training data",
    }
    for column, meaning in meanings.items():
        if count := (predicted[column] != "").sum():
            print(f"{count} {meaning}; see the column '{column}'.", file=sys.stderr)
    if count := (predicted["trained_on"] == "yes").sum():
        print(f"{count} are of subjects that the model trained on, and are no test of it.", file=sys.stderr)


def _decision_rule(predicted: pd.DataFrame) -> str:
    if "threshold" in predicted:
        column = [name for name in predicted.columns if name.startswith("p_")][1]
        return f"{column.removeprefix('p_')} is called when {column} is above {predicted['threshold'].iloc[0]:.3f}."
    return "The class is called whose probability is highest relative to its threshold."


@commands.command()
def promote(
    name: Name,
    version: Annotated[str, typer.Argument(help="A version number, or @challenger.")],
    margin: Annotated[float, typer.Option(help="How far the AUC may fall below the champion's.")] = -0.02,
    cohort: Annotated[Path | None, typer.Option(help="Labelled subjects that neither model trained on.")] = None,
    override: Annotated[str | None, typer.Option(metavar="REASON", help="Promote despite the gate.")] = None,
) -> None:
    """Make a version the champion, if it passes the gate."""
    from alzray.gate.promotion import promote

    decision = promote(name, version, margin, cohort, override)
    print("\n".join(decision.findings))
    if not decision.promoted:
        raise InputError(
            f"{name} version {version} was not promoted. --override REASON goes past the gate, on the record."
        )
    print(f"models:/{name}@champion is version {version}.")


@commands.command()
def rollback(name: Name) -> None:
    """Undo the last promotion."""
    from alzray.gate.promotion import rollback

    version = rollback(name)
    print(f"models:/{name}@champion is version {version} again." if version else f"{name} has no champion now.")


@commands.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Open MLflow's UI on the store in use."""
    from alzray.commands.ui import ui

    ui(port)
