# A stand-in task for dsc_cnn on healthy IXI heads: younger against older, without Age. Sized for 2 CPU cores.
name: ixi-dsc-cnn
cohort: ${DATA}/ixi-2mm/participants.csv
subject: MRID
label: {column: age_group, classes: [younger, older]}
covariates: {sex: Sex}
inputs:
  t1: {kind: mri, column: t1, spacing_mm: 4}
  clinical: {kind: table, columns: [Sex]}
models:
  network: {family: dsc_cnn, inputs: [t1, clinical], params: {widths: [16, 32, 64, 128]}}
evaluation: {test: {folds: 5}, inner_folds: 2, seed: 0}
resources: {workers: 1, cpus_per_worker: 1}
