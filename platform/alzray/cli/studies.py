"""Commands on studies: import, run, check, features, demo, compare and benchmark."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from alzray.cli.options import Verbose

commands = typer.Typer()
StudyFile = Annotated[Path, typer.Argument(help="The study's YAML file.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as evaluation.seed=1.")
]


@commands.command("import")
def import_(
    source: Annotated[str, typer.Argument(help="adni, oasis, pitt, adress, bids or folders.")],
    root: Annotated[Path, typer.Argument(help="The unpacked download, with its tables anywhere inside.")],
    out: Annotated[Path, typer.Option(help="The cohort's CSV file. A starter study is written beside it.")],
    window_days: Annotated[
        int | None, typer.Option(help="adni (90), oasis (180): how far from a scan its diagnosis may be.")
    ] = None,
    horizon_months: Annotated[int, typer.Option(help="adni: the horizon of stable against progressive MCI.")] = 36,
    task: Annotated[str, typer.Option(help="pitt: the task's folder.")] = "cookie",
    label: Annotated[str | None, typer.Option(help="bids: the column that holds the diagnosis.")] = None,
    subject_pattern: Annotated[
        str | None, typer.Option(help="folders: a regular expression whose group is the person's id.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the cohort file.")] = False,
    verbose: Verbose = False,
) -> None:
    """Turn a download into a cohort and a starter study."""
    from alzray.commands.importing import import_cohort

    options = {"window_days": window_days, "horizon_months": horizon_months, "task": task, "label": label}
    print(import_cohort(source, root, out, overwrite, subject_pattern=subject_pattern, **options).summary)


@commands.command()
def run(
    study: StudyFile,
    out: Annotated[Path, typer.Option(help="The study folder.")],
    assignments: Assignments = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a finished study that has changed.")] = False,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve Ray's dashboard on 127.0.0.1.")] = False,
    verbose: Verbose = False,
) -> None:
    """Run a study. The same command resumes it."""
    from alzray.commands.run import run
    from alzray.report.closing import print_result
    from alzray.study.overrides import parse_assignments

    print_result(run(study, out, parse_assignments(assignments or []), overwrite, dashboard))


@commands.command()
def check(
    study: StudyFile,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """List a study's problems and the work ahead, without starting Ray."""
    from alzray.commands.check import check
    from alzray.report.outlook import outlook
    from alzray.study.overrides import parse_assignments

    for plan in check(study, parse_assignments(assignments or [])):
        print(outlook(plan))


@commands.command()
def features(
    study: StudyFile,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Write one table of every input that gives named numbers, with a row per visit."""
    from alzray.commands.features import features_to_file
    from alzray.store.place import Place
    from alzray.study.overrides import parse_assignments

    table = features_to_file(study, out, parse_assignments(assignments or []))
    print(f"Wrote {len(table)} visits and {len(table.columns)} columns into {Place.of(out)}")
    with_problem = (table["problem"] != "").sum()
    if with_problem:
        print(f"{with_problem} have a problem; see the column 'problem'.", file=sys.stderr)


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(help="The study folder.")] = Path("alzray-demo"),
    verbose: Verbose = False,
) -> None:
    """Generate a small synthetic cohort and run it."""
    from alzray.commands.demo import demo
    from alzray.report.closing import print_result

    print_result(demo(out))


@commands.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(help="Finished study folders; the first is the reference.")],
    verbose: Verbose = False,
) -> None:
    """Compare studies on the same subjects."""
    from alzray.commands.compare import compare
    from alzray.report.closing import print_table

    print_table(compare(folders))


@commands.command()
def benchmark(
    yamnet: Annotated[Path | None, typer.Option(help="YAMNet's .safetensors file, to time it too.")] = None,
    speech_model: Annotated[Path | None, typer.Option(help="A speech model's folder, to time it too.")] = None,
    recogniser: Annotated[str | None, typer.Option(help="A Whisper model's name or folder, to time it too.")] = None,
    verbose: Verbose = False,
) -> None:
    """Time each accelerated path on synthetic data, and check a GPU's results against the CPU's."""
    from alzray.basics.errors import AlzrayError
    from alzray.commands.benchmark import benchmark
    from alzray.report.closing import print_table

    found = benchmark(yamnet, speech_model, recogniser)
    print_table(found.table)
    print(f"There are {found.cpus:g} cores and {found.gpus:g} GPUs to share the work. The data was synthetic.")
    if found.disagreeing:
        raise AlzrayError(
            f"the GPU's results differ from the CPU's in: {'; '.join(found.disagreeing)}. "
            "Do not use this GPU for them until its driver and torch have been checked."
        )
    if found.has_idle_gpus:
        raise AlzrayError(
            "torch could not use a GPU that Ray counts, so nothing was checked on it. "
            "See that the driver works (nvidia-smi), and that this torch is built for CUDA."
        )
