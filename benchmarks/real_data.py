"""Where the open data is."""

from __future__ import annotations

import os
from pathlib import Path


def data() -> Path:
    return Path(os.environ["ALZRAY_TEST_DATA"])
