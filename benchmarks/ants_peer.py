"""ANTsPy's steps at their defaults, in its own environment, since it has no build for our Python.

The arguments are the job and a folder with brain.nii, mask.nii and template.nii. It prints each step's seconds as JSON.
"""

from __future__ import annotations

import json
import sys

from common import timed

# isort: split
import ants


def main(job: str, folder: str) -> None:
    raw, mask, fixed = (ants.image_read(f"{folder}/{name}.nii") for name in ("brain", "mask", "template"))
    seconds = {}
    brain, seconds["N4"] = timed(lambda: ants.n4_bias_field_correction(raw, mask=mask))
    fitted, seconds[job] = timed(lambda: ants.registration(fixed, brain, job, outprefix=f"{folder}/"))
    if job == "Affine":
        moved_mask, seconds["mask"] = timed(lambda: ants.apply_transforms(fixed, mask, fitted["fwdtransforms"]))
        results = {"moved": fitted["warpedmovout"], "moved_mask": moved_mask}
    else:
        tissues, seconds["Atropos"] = timed(lambda: ants.atropos(brain, mask, m="[0.2,1x1x1]"))  # its default is for 2D
        grey, seconds["modulation"] = timed(lambda: modulated(tissues["probabilityimages"][1], fixed, fitted))
        results = {"grey": grey}
    for name, image in results.items():
        ants.image_write(image, f"{folder}/{name}.nii")
    print(json.dumps(seconds))


def modulated(grey: ants.ANTsImage, fixed: ants.ANTsImage, fitted: dict) -> ants.ANTsImage:
    import numpy as np

    warp, affine = fitted["fwdtransforms"]
    scale = np.linalg.det(ants.read_transform(affine).parameters[:9].reshape(3, 3))
    return (
        ants.apply_transforms(fixed, grey, [warp, affine]) * ants.create_jacobian_determinant_image(fixed, warp) * scale
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
