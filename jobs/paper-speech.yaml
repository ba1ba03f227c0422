# "Deep Learning and Machine Learning Architectures for Dementia Detection from Speech in Women", split by speaker.
# COHORT is a file from `alzray import pitt`. See docs/papers.md.
name: speech
cohort: ${COHORT}
subject: subject
label:
  column: group
  classes: {Control: [Control], AD: [ProbableAD, PossibleAD]}
filter: {sex: [F]}
covariates: {age: age}
inputs:
  voice: {kind: speech, column: recording, window_s: 60, max_windows: 1}  # as in the paper, with the interviewer
models:
  svm: {family: svm, inputs: [voice.frames], params: {kernel: linear, C: 1}, augment: {copies: 2}}
  conv1d: {family: speech_cnn, inputs: [voice.frames], params: {epochs: 10, batch_size: 32, learning_rate: 0.0001}}
  hard: {family: stack, members: [svm, conv1d], method: hard_vote}
  soft: {family: stack, members: [svm, conv1d], method: soft_vote}
grid:
  models.svm.params.C: [0.000001, 0.00001, 1]
  models.conv1d.params.batch_size: [16, 32]
  models.conv1d.params.learning_rate: [0.0001, 0.001]
  models.conv1d.params.epochs: [10, 20]
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
