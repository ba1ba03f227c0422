"""Wall time of what users call: python benchmarks/interfaces.py TABLE_MODEL_URI SCAN_MODEL_URI

The models are those that jobs/oasis2.yaml and jobs/ixi-age.yaml register.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from common import data

# isort: split
import pandas as pd

import alzray


def command(title: str, *arguments: object) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "alzray", *map(str, arguments)], check=True, capture_output=True)
    print(f"{title}: {time.perf_counter() - started:.2f} s", flush=True)


def adni_tree(root: Path, subjects: int, visits: int) -> None:
    rows = []
    for rid in range(1, subjects + 1):
        for year in range(2006, 2006 + visits):
            subject, image = f"002_S_{rid:04d}", f"I{rid}{year}"
            folder = root / "ADNI" / subject / "MPRAGE" / f"{year}-03-14_08_00_00.0" / image
            folder.mkdir(parents=True)
            (folder / f"ADNI_{subject}_{image}.nii").write_text(image)
            rows.append([rid, subject, f"{year}-03-20", ["CN", "MCI", "Dementia"][rid % 3], 70])
    pd.DataFrame(rows, columns=["RID", "PTID", "EXAMDATE", "DX", "AGE"]).to_csv(root / "ADNIMERGE.csv", index=False)


def main(table_model: str, scan_model: str) -> None:
    table, scan = data() / "oasis-tables/oasis_longitudinal.csv", data() / "dicom-t1/philips-mprage/ref_dcm2niix.nii.gz"
    with tempfile.TemporaryDirectory() as folder:
        command("--help", "--help")
        command("check, OASIS-2", "check", "jobs/oasis2.yaml", "--set", f"cohort={table}")
        command("predict, 373 table rows", "predict", table_model, table, "--out", f"{folder}/predicted.csv")
        adni_tree(Path(folder) / "download", 2000, 5)
        command("import adni, 10,000 scans", "import", "adni", f"{folder}/download", "--out", f"{folder}/cohort.csv")
    row, by_table = pd.read_csv(table)[:1], alzray.load_model(table_model)
    print(
        "warm prediction of a table row: "
        f"{1e3 * min(timeit.repeat(lambda: by_table.predict(row), number=1, repeat=30)):.1f} ms"
    )
    by_scan = alzray.load_model(scan_model)
    steps = by_scan.bundle.inputs["t1"]
    works = (
        lambda: by_scan.predict(pd.DataFrame({"t1": [str(scan)]})),
        lambda: alzray.preprocess(alzray.read_scan(scan), steps),
    )
    predicting, preprocessing = (min(timeit.repeat(work, number=1, repeat=2)) for work in works)
    print(
        f"warm prediction of a raw scan: {predicting:.2f} s, {predicting / preprocessing:.2f} times its preprocessing"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
