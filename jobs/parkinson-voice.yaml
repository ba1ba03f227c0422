# A stand-in task on sustained vowels, in which age alone nearly gives the label away.
# COHORT is the data set's demographics table with a column `recording` added; docs/speech.md shows how.
name: parkinson-voice
cohort: ${COHORT}
subject: Sample ID
label: {column: Label, classes: [HC, PwPD]}
covariates: {age: Age, sex: Sex}
inputs:
  voice: {kind: speech, column: recording}
models:
  summary: {family: auto, inputs: [voice]}
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
