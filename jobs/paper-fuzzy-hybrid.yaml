# "Enhanced detection of mild cognitive impairment in Alzheimer's disease: a hybrid model integrating dual biomarkers
# and advanced machine learning". COHORT is a file from `alzray import adni`. See docs/papers.md.
name: fuzzy-hybrid
cohort: ${COHORT}
subject: subject
label: {column: diagnosis, classes: [CN, MCI, AD]}
filter: {elecsys_abeta42: {min: 0}}  # those with CSF
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: fuzzy_hybrid}
  hippocampus: {kind: hippocampus, source: t1}
  fine: {kind: mri, column: t1, scaling: minmax}  # the preset keeps only 64 rows of a coronal slice
  coronal: {kind: slices, source: fine, planes: coronal, select: structure, structure: hippocampus, count: 18}
  csf: {kind: table, columns: [elecsys_abeta42, elecsys_tau, elecsys_ptau]}
models:
  hlm1: {family: hlm1, inputs: [hippocampus, csf], params: &ratio {ratio: [elecsys_ptau, elecsys_abeta42]}}
  hlm2: {family: hlm2, inputs: [hippocampus, csf], params: *ratio}
  brain:
    family: cnn3d
    inputs: [t1]
    params: &cnn {epochs: 100, learning_rate: 0.0001, schedule: exponential, rotate_degrees: [-20, -10, -5, 5, 10, 20]}
  segmented: {family: cnn3d, inputs: [hippocampus.segmented], params: *cnn}
  transfer:
    family: transfer
    inputs: [coronal]
    params: {epochs: 150, learning_rate: 0.001, fine_tune_epochs: 50}
grid:
  classifier:  # the table of thirteen, per stage
    logistic: {models.hlm1.params.stage1: logistic, models.hlm1.params.stage2: logistic}
    svm: {models.hlm1.params.stage1: svm, models.hlm1.params.stage2: svm}
    decision_tree: {models.hlm1.params.stage1: decision_tree, models.hlm1.params.stage2: decision_tree}
    random_forest: {models.hlm1.params.stage1: random_forest, models.hlm1.params.stage2: random_forest}
    extra_trees: {models.hlm1.params.stage1: extra_trees, models.hlm1.params.stage2: extra_trees}
    gradient_boosting: {models.hlm1.params.stage1: gradient_boosting, models.hlm1.params.stage2: gradient_boosting}
    adaboost: {models.hlm1.params.stage1: adaboost, models.hlm1.params.stage2: adaboost}
    xgboost: {models.hlm1.params.stage1: xgboost, models.hlm1.params.stage2: xgboost}
    lightgbm: {models.hlm1.params.stage1: lightgbm, models.hlm1.params.stage2: lightgbm}
    knn: {models.hlm1.params.stage1: knn, models.hlm1.params.stage2: knn}
    mlp: {models.hlm1.params.stage1: mlp, models.hlm1.params.stage2: mlp}
    naive_bayes: {models.hlm1.params.stage1: naive_bayes, models.hlm1.params.stage2: naive_bayes}
    voting: {models.hlm1.params.stage1: voting, models.hlm1.params.stage2: voting}
  models.transfer.params.backbone: [mobilenetv1_100.ra4_e3600_r224_in1k, inception_resnet_v2.tf_in1k, densenet201.tv_in1k]
  models.transfer.params.optimizer: [rmsprop, adam]
evaluation: {test: {fraction: 0.3}, inner_folds: 3, seed: 0}
