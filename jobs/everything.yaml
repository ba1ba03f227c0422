# Every input kind and every family, small, on the synthetic cohort of `alzray demo --out $DEMO`. It tries out a set-up;
# its figures mean nothing. `transfer` downloads MobileNetV2.
name: everything-synthetic
cohort: ${DEMO}/synthetic/cohort.csv
subject: subject
label: {column: diagnosis, classes: [CN, AD]}
covariates: {age: age, sex: sex}
inputs:
  clinical: {kind: table, columns: [age, sex, education, memory_score]}
  t1: {kind: mri, column: t1, spacing_mm: 6}
  as_it_is: {kind: volume, column: t1, spacing_mm: 12, scaling: zscore}
  hippocampus: {kind: hippocampus, source: t1}
  anatomy: {kind: regions, source: t1}
  grey: {kind: grey_matter, source: t1, spacing_mm: 6}
  frames: {kind: slices, source: t1, select: pixel_count, count: 8}
  picture: {kind: image, column: picture}
  sound: {kind: sonified, source: picture, embedding: bands}
  voice: {kind: speech, column: recording}
models:
  auto: {family: auto, inputs: [clinical], trials: 16}
  logistic: {family: logistic, inputs: [grey]}
  svm: {family: svm, inputs: [voice.frames], params: {kernel: linear}}
  decision_tree: {family: decision_tree, inputs: [clinical]}
  random_forest: {family: random_forest, inputs: [sound]}
  extra_trees: {family: extra_trees, inputs: [voice]}
  gradient_boosting: {family: gradient_boosting, inputs: [clinical, hippocampus]}
  adaboost: {family: adaboost, inputs: [clinical, anatomy]}
  xgboost: {family: xgboost, inputs: [voice]}
  lightgbm: {family: lightgbm, inputs: [picture], params: {min_child_samples: 3}}
  knn: {family: knn, inputs: [frames]}
  mlp: {family: mlp, inputs: [as_it_is]}
  naive_bayes: {family: naive_bayes, inputs: [hippocampus]}
  voting: {family: voting, inputs: [clinical]}
  hlm1: {family: hlm1, inputs: [hippocampus]}
  hlm2: {family: hlm2, inputs: [hippocampus]}
  cnn3d: {family: cnn3d, inputs: [hippocampus.crops], params: {widths: [4, 8], dense: 8, epochs: 2}}
  dsc_cnn: {family: dsc_cnn, inputs: [t1, clinical], params: {widths: [8, 16], blocks: [1, 1], epochs: 4}}
  shallow2d: {family: shallow2d, inputs: [frames.coronal], params: {side: 24, epochs: 4}}
  shallow3d: {family: shallow3d, inputs: [frames.axial, frames.coronal], params: {side: 24, epochs: 4}}
  light_cnn: {family: light_cnn, inputs: [picture], params: {side: 32, epochs: 4}, trials: 2}
  plain_cnn: {family: plain_cnn, inputs: [picture], params: {side: 32, epochs: 4}}
  transfer: {family: transfer, inputs: [picture], params: {side: 64, epochs: 2, fine_tune_epochs: 1}}
  speech_cnn: {family: speech_cnn, inputs: [voice.frames], params: {epochs: 2}}
  fused: {family: stack, members: [auto, dsc_cnn, light_cnn, random_forest, extra_trees]}
evaluation: {test: {fraction: 0.25}, inner_folds: 2, seed: 0}
