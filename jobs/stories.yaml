# Stories told in Portuguese by people with Alzheimer's disease or MCI, and by controls. The groups differ in education.
name: stories
cohort: ${DATA}/stories/labels.csv
subject: subject
filter: {task: [Cinderella]}
label: {column: group, classes: {control: [Control], AD: [AD]}}
covariates: {age: age, education: education}
inputs:
  story: {kind: text, column: transcript, language: pt, embedding: pretrained}
models:
  words: {family: auto, inputs: [story]}
  language: {family: logistic, inputs: [story.measures]}
  encoder: {family: logistic, inputs: [story.embedding]}
  fused: {family: stack, members: [words, language, encoder]}
evaluation: {test: {folds: 5}}
