# OASIS-2's table, with several visits per person: is CDR above 0?
name: oasis2
cohort: ${DATA}/oasis-tables/oasis_longitudinal.csv
subject: Subject ID
label:
  column: CDR
  classes: {CN: [0], impaired: {min: 0.5}}
covariates: {age: Age, sex: M/F}
inputs:
  clinical: {kind: table, columns: [M/F, Age, EDUC, SES, eTIV, nWBV]}
models:
  table: {family: auto, inputs: [clinical]}
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
