"""Hybrid learning model 1: any of the thirteen classifiers in each stage."""

from alzray.models.cascade import Cascade, CascadeSettings


class Hlm1(Cascade):
    version = 1
    Settings = CascadeSettings


FAMILY = Hlm1
