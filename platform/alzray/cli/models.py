"""Commands on registered models: predict, evaluate, export, promote, rollback and ui."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alzray.basics.errors import InputError
from alzray.cli.options import Verbose

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()
ModelUri = Annotated[str, typer.Argument(help="models:/NAME/VERSION, models:/NAME@champion, or an exported folder.")]
Name = Annotated[str, typer.Argument(help="The registered model, usually the study's name.")]


@commands.command()
def predict(
    model_uri: ModelUri,
    cohort: Annotated[Path, typer.Argument(help="A table with the model's columns; no label is needed.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    maps: Annotated[
        Path | None, typer.Option(help="A folder for each scan's saliency and attention, as NIfTI.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Predict from raw files with a registered model."""
    from alzray.commands.predict import load_model, predict_to_file
    from alzray.store.place import Place
    from alzray.targets.predictions import is_predicted

    predictor = load_model(model_uri)
    predicted = predict_to_file(predictor, cohort, out, maps)
    answered = is_predicted(predictor.target.read_results(predicted)[0]).sum()
    if not answered:
        raise InputError(
            f"no row could be predicted. Row 0: {predicted['problem'][0]}. {Place.of(out)} has every reason."
        )
    print(f"Predicted {answered} of {len(predicted)} rows into {Place.of(out)}")
    for sentence in predictor.target.rule_in_brief(predictor.bundle.head):
        print(sentence)
    _print_marks(predicted)


def _print_marks(predicted: pd.DataFrame) -> None:
    meanings = {
        "problem": "have a problem",
        "filled": "had empty or unknown cells, which were filled with typical values",
        "far_from_training": "are far from the training data",
    }
    for column, meaning in meanings.items():
        count = (predicted[column] != "").sum()
        if count:
            print(f"{count} {meaning}; see the column '{column}'.", file=sys.stderr)
    known = (predicted["trained_on"] == "yes").sum()
    if known:
        print(f"{known} are of subjects that the model trained on, and are no test of it.", file=sys.stderr)


@commands.command()
def evaluate(
    model_uri: ModelUri,
    cohort: Annotated[Path, typer.Argument(help="Labelled visits that the model did not train on.")],
    out: Annotated[Path, typer.Option(help="The folder for the metrics, the predictions and the report.")],
    verbose: Verbose = False,
) -> None:
    """Score a model as it is on an outside cohort."""
    from alzray.commands.evaluate import evaluate

    found = evaluate(model_uri, cohort, out)
    print("\n".join(found.verdict))
    print(f"\nReport: {found.place / 'report.html'}")


@commands.command()
def export(
    model_uri: Annotated[str, typer.Argument(help="models:/NAME/VERSION or models:/NAME@champion.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    with_training_rows: Annotated[
        bool, typer.Option("--with-training-rows", help="Also if the model holds participants' rows.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Write a model as a folder that a colleague's predict and evaluate take."""
    from alzray.commands.export import export

    folder = export(model_uri, out, with_training_rows)
    print(f"Wrote {folder}; model-card.md in it describes the model.")
    print(f"Use it with: alzray predict {shlex.quote(str(out))} COHORT --out predicted.csv")


@commands.command()
def promote(
    name: Name,
    version: Annotated[str, typer.Argument(help="A version number, or @challenger.")],
    margin: Annotated[float, typer.Option(help="How far the score may fall below the champion's.")] = -0.02,
    cohort: Annotated[Path | None, typer.Option(help="Labelled subjects that neither model trained on.")] = None,
    override: Annotated[str | None, typer.Option(metavar="REASON", help="Promote despite the gate.")] = None,
    verbose: Verbose = False,
) -> None:
    """Make a version the champion, if it passes the gate."""
    from alzray.commands.promote import promote

    decision = promote(name, version, margin, cohort, override)
    print("\n".join(decision.findings))
    if not decision.promoted:
        raise InputError(
            f"{name} version {decision.version} was not promoted. --override REASON goes past the gate, on the record."
        )
    print(f"models:/{name}@champion is version {decision.version}.")


@commands.command()
def rollback(
    name: Name,
    verbose: Verbose = False,
) -> None:
    """Undo the last promotion."""
    from alzray.commands.promote import rollback

    version = rollback(name)
    print(f"models:/{name}@champion is version {version} again." if version else f"{name} has no champion now.")


@commands.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    verbose: Verbose = False,
) -> None:
    """Open MLflow's UI on the store in use."""
    from alzray.commands.ui import ui

    ui(port)
