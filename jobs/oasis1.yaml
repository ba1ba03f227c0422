# Table, picture and sound of OASIS-1's subjects over 60, stacked.
name: oasis1
cohort: ${DATA}/oasis1-slices/labels.csv
subject: ID
label:
  column: CDR
  classes: {CN: [0], impaired: [0.5, 1, 2]}
covariates: {age: Age, sex: M/F}
inputs:
  clinical: {kind: table, columns: [Age, M/F, Educ, SES, eTIV, nWBV]}
  coronal: {kind: image, column: coronal}
  sound: {kind: sonified, source: coronal, embedding: bands}
models:
  table: {family: auto, inputs: [clinical], trials: 40}
  picture: {family: light_cnn, inputs: [coronal], params: {epochs: 20}}
  audio: {family: random_forest, inputs: [sound]}
  fused: {family: stack, members: [table, picture, audio], method: logistic}
evaluation: {test: {folds: 3}, inner_folds: 3, seed: 0}
resources: {workers: 2}
