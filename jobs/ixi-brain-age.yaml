# Age from raw T1 scans of healthy IXI heads, by regional volumes and by a 3D network. Sized for 2 CPU cores.
name: ixi-brain-age
cohort: ${DATA}/ixi-2mm/participants.csv
subject: MRID
label: {kind: number, column: Age}
covariates: {age: Age, sex: Sex}
inputs:
  t1: {kind: mri, column: t1, spacing_mm: 4}
  anatomy: {kind: regions, source: t1}
models:
  regions: {family: ridge, inputs: [anatomy.all]}
  network:
    family: cnn3d
    inputs: [t1]
    params: {widths: [8, 16, 32], pooling: none, dense: 32, epochs: 20}
  fused: {family: stack, members: [regions, network]}
evaluation: {test: {folds: 5}, inner_folds: 3, seed: 0}
