"""Hybrid learning model 2: fuzzy c-means on the volumes in stage 1, and extra trees in stage 2."""

from typing import Literal

from alzray.models.cascade import Cascade, CascadeSettings


class Hlm2Settings(CascadeSettings):
    stage1: Literal["fuzzy_c_means"] = "fuzzy_c_means"


class Hlm2(Cascade):
    version = 1
    Settings = Hlm2Settings


FAMILY = Hlm2
