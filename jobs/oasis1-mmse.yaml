# The MMSE of OASIS-1's subjects over 60, from FreeSurfer's volumes and ANTs' cortical thickness.
name: oasis1-mmse
cohort: ${DATA}/oasis-tables/oasis_cross-sectional.csv
join:
  freesurfer: {table: "${DATA}/oasis1-morphometry/freesurfer_volumes.csv", by: ID}
  thickness: {table: "${DATA}/oasis1-morphometry/ants_thickness.csv", by: ID}
subject: ID
filter: {Age: {min: 60}}
label: {kind: number, column: MMSE, min: 0, max: 30}
covariates: {age: Age, sex: M/F, education: Educ}
inputs:
  volumes: {kind: table, columns: ["*_volume", eTIV]}
  thickness: {kind: table, columns: ["left.*", "right.*"]}
models:
  volumes: {family: auto, inputs: [volumes]}
  thickness: {family: ridge, inputs: [thickness]}
  fused: {family: stack, members: [volumes, thickness]}
reference: volumes
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
