"""ANTsPy's steps, in its own environment, since it has no build for our Python.

The arguments are the job and a folder with brain.nii, mask.nii and template.nii. It prints each step's seconds as JSON.
"""

from __future__ import annotations

import json
import math
import sys

from common import timed

# isort: split
import ants


def main(job: str, folder: str) -> None:
    raw, mask, fixed = (ants.image_read(f"{folder}/{name}.nii") for name in ("brain", "mask", "template"))
    seconds = {}
    n4, levels, tissue_steps = {}, {}, {}
    if job.startswith("coarse "):  # N4 at 6 mm and no affine fit finer than 2 mm, as in alzray
        job = job.removeprefix("coarse ")
        factor = round(6 / math.prod(raw.spacing) ** (1 / 3))
        n4 = {"shrink_factor": factor, "convergence": {"iters": [25] * 3, "tol": 1e-7}}
        if job == "Affine":
            levels = {"aff_shrink_factors": (6, 4, 2), "aff_smoothing_sigmas": (3, 2, 1)}
            levels["aff_iterations"] = (2100, 1200, 1200)
        else:
            # It takes no levels for its affine fit, so the template is given at our warp's 3 mm. Atropos takes one
            # step, since alzray's tissues take none.
            fixed, levels = ants.resample_image(fixed, (3, 3, 3), interp_type=0), {"reg_iterations": (20, 45, 10)}
            tissue_steps = {"c": "[1,0]"}
    brain, seconds["N4"] = timed(lambda: ants.n4_bias_field_correction(raw, mask=mask, **n4))
    fitted, seconds[job] = timed(lambda: ants.registration(fixed, brain, job, outprefix=f"{folder}/", **levels))
    if job == "Affine":
        moved_mask, seconds["mask"] = timed(lambda: ants.apply_transforms(fixed, mask, fitted["fwdtransforms"]))
        results = {"moved": fitted["warpedmovout"], "moved_mask": moved_mask}
    else:
        in_3d = "[0.2,1x1x1]"  # its default is for 2D
        tissues, seconds["Atropos"] = timed(lambda: ants.atropos(brain, mask, m=in_3d, **tissue_steps))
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
