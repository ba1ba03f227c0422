# A stand-in task on healthy IXI heads: younger against older, from raw T1 scans. Sized for 2 CPU cores.
name: ixi-age
cohort: ${DATA}/ixi-2mm/participants.csv
subject: MRID
label: {column: age_group, classes: [younger, older]}
covariates: {sex: Sex}
inputs:
  t1: {kind: mri, column: t1, spacing_mm: 4}
models:
  network:
    family: cnn3d
    inputs: [t1]
    params: {widths: [8, 16, 32], pooling: none, dense: 32, epochs: 12, learning_rate: 0.001}
  voxels: {family: logistic, inputs: [t1]}
  fused: {family: stack, members: [network, voxels]}
evaluation: {test: {folds: 5}, inner_folds: 3, seed: 0}
resources: {workers: 2}
