# A stand-in task on read speech: the sex of speakers that the model has not heard.
name: librispeech-sex
cohort: ${DATA}/librispeech/manifest.csv
subject: speaker
label: {column: sex, classes: [F, M]}
inputs:
  voice: {kind: speech, column: path}
models:
  summary: {family: auto, inputs: [voice]}
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
