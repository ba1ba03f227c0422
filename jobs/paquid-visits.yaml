# The Paquid study: the risk of dementia from each visit. `agedem` is the age at dementia, or at the last contact.
name: paquid-visits
cohort: ${DATA}/paquid/visits.csv
subject: ID
label: {kind: time_to_event, time: agedem, since: age, column: dem, event: [1], censored: [0], horizons: [3, 5]}
covariates: {age: age, sex: male}
inputs:
  tests: {kind: table, columns: &tests [age, male, CEP, MMSE, BVRT, IST, HIER, CESD]}
models:
  table: {family: auto, inputs: [tests]}
  cox: {family: cox, inputs: [tests]}
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
grid:
  visits:
    first: {baseline_by: age}
    all:
      inputs.history: {kind: table, columns: *tests, change: [MMSE, BVRT, IST, HIER, CESD], years: age}
      models.with_change: {family: auto, inputs: [history]}
      reference: table
