# Is CDR above 0? From ten coronal slices through the hippocampi of OASIS-1's subjects over 60. Sized for 2 CPU cores.
name: oasis1-slabs
cohort: ${DATA}/oasis1-slabs/labels.csv
subject: subject
label:
  column: CDR
  classes: {CN: [0], impaired: {min: 0.5}}
covariates: {age: Age, sex: M/F}
inputs:
  slab: {kind: volume, column: slab, scaling: zscore, spacing_mm: 2}
  fine_slab: {kind: volume, column: slab}
  grey: {kind: grey_matter, source: fine_slab}
models:
  network:
    family: cnn3d
    inputs: [slab]
    params: {widths: [8, 16, 32], pooling: none, dense: 32, epochs: 20, learning_rate: 0.001, shift: 0.02, intensity: 0.1}
  voxels: {family: logistic, inputs: [slab]}
  grey: {family: logistic, inputs: [grey]}
  fused: {family: stack, members: [network, voxels, grey]}
evaluation: {test: {folds: 5}, inner_folds: 3, seed: 0}
resources: {workers: 2}
