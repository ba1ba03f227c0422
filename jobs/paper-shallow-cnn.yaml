# "Stages prediction of Alzheimer's disease with shallow 2D and 3D CNNs from intelligently selected neuroimaging data".
# COHORT is a file from `alzray import adni`. For CAT12's output, add `done_by: cat12` to t1.
name: shallow-cnn
cohort: ${COHORT}
subject: subject
label: {column: diagnosis, classes: [CN, MCI, AD]}
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: shallow_cnn}
  frames: {kind: slices, source: t1, select: pixel_count, count: 40}
models:
  axial: {family: shallow2d, inputs: [frames.axial]}
  coronal: {family: shallow2d, inputs: [frames.coronal]}
  sagittal: {family: shallow2d, inputs: [frames.sagittal]}
  merged2d: {family: shallow2d, inputs: [frames.axial, frames.coronal, frames.sagittal]}
  volume: {family: shallow3d, inputs: [frames.axial, frames.coronal, frames.sagittal]}
  merged2d3d: {family: stack, members: [merged2d, volume]}
evaluation: {test: {fraction: 0.2}, inner_folds: 5, seed: 0}
