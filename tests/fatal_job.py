"""A job whose file crashes its reader."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from alzray.inputs.jobs import Job


@dataclass
class Fatal(Job):
    attempts: Path

    @property
    def first_file(self):
        return "crashing.dcm"

    def run(self):
        with self.attempts.open("a") as attempts:
            attempts.write("x")
        os.kill(os.getpid(), signal.SIGKILL)
