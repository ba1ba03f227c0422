# Stage 2 alone on open CSF data, with and without fuzzification. The values are already log-transformed, so no ratio.
name: csf-fuzzy
cohort: ${DATA}/csf-craig-schapiro/ad_data.csv
each_row_is_a_person: true
label: {column: Class, classes: [Control, Impaired]}
covariates: {age: age, sex: male}
inputs:
  csf: {kind: table, columns: [Ab_42, tau, p_tau]}
models:
  fuzzified: {family: hlm2, inputs: [csf], params: {two_class_stage: 2}}
  plain: {family: hlm2, inputs: [csf], params: {two_class_stage: 2, fuzzify: false}}
evaluation: {test: {folds: 5}, inner_folds: 3, seed: 0}
