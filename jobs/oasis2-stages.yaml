# The two-stage models on an open table, with whole-brain volume standing in for the hippocampus. It has no CSF.
name: oasis2-stages
cohort: ${DATA}/oasis-tables/oasis_longitudinal.csv
subject: Subject ID
label:
  column: CDR
  classes: {CN: [0], very_mild: [0.5], dementia: {min: 1}}
covariates: {age: Age, sex: M/F}
inputs:
  volume: {kind: table, columns: [nWBV]}
models:
  hlm1: {family: hlm1, inputs: [volume], params: {stage1: logistic, stage2: logistic}}
  hlm2: {family: hlm2, inputs: [volume]}
evaluation: {test: {folds: 5}, inner_folds: 3, seed: 0}
