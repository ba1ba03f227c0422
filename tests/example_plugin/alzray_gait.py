"""An example of a plugin. It adds two input kinds and a family, and imports only from `alzray.plugins`."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from alzray.plugins import MAIN, BadFile, Block, Control, DerivedInput, Estimator, FileInput, Form, Output

NAMES = ["mean", "variation"]


class StridesInput(FileInput):
    """A text file with the seconds of each stride of one walk, a line each."""

    version = 1

    skip: int = 0  # a key of the study file: strides to leave out at the start

    def parts(self):
        return {MAIN: Form.VECTOR, "length": Form.VECTOR}

    def compute(self, raw):
        try:
            seconds = np.loadtxt(raw.files[0], ndmin=1)[self.skip :]
        except ValueError:
            raise BadFile("it should hold one number on each line") from None
        if len(seconds) < 2:
            raise BadFile("it has fewer than two strides")
        measures = np.array([[seconds.mean(), seconds.std() / seconds.mean()]])
        return Output({MAIN: measures, "length": np.array([[len(seconds)]])}, {"names": NAMES})

    def example_files(self, folder):
        np.savetxt(folder / "walk.txt", 1 + np.sin(np.arange(50)) / 20)
        return [folder / "walk.txt"]

    def controls(self):
        return [Control("length", "the number of strides alone")]

    def report_blocks(self, name, cohort, prepared):
        walks = prepared.visits.has(name)
        counts = {group: [(walks & is_member).sum()] for group, is_member in cohort.by_stratum().items()}
        yield Block(f"Walks in {name}", pd.DataFrame(counts))


class DualTaskCost(DerivedInput):
    """How much a second walk, made while counting backwards, differs from a plain one."""

    version = 1

    source: tuple[str, str]

    def parts(self):
        return {MAIN: Form.VECTOR}

    def source_kinds(self):
        return ("strides",)

    def compute(self, raw):
        plain, counting = raw.sources
        return Output({MAIN: counting.array - plain.array}, {"names": NAMES})


class ShrunkLda(Estimator):
    version = 1
    defaults = {"shrinkage": 0.2}
    search_space = {"shrinkage": {"uniform": [0, 1]}}

    @classmethod
    def new_estimator(cls, seed):
        return LinearDiscriminantAnalysis(solver="lsqr")
