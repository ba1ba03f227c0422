# The Paquid study: the risk of dementia from two cognitive tests, with death as a competing risk.
name: paquid-baseline
cohort: ${DATA}/paquid/baseline.csv
each_row_is_a_person: true
label: {kind: time_to_event, time: time, column: status, event: [1], censored: [0], competing: [2], horizons: [3, 5]}
inputs:
  tests: {kind: table, columns: [DSST, MMSE]}
models:
  table: {family: auto, inputs: [tests]}
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
