# The fuzzy-hybrid paper's ablation: extra trees on each biomarker, and on both. COHORT is a file from `alzray import adni`.
name: fuzzy-ablation
cohort: ${COHORT}
subject: subject
label: {column: diagnosis, classes: [CN, AD]}
filter: {elecsys_abeta42: {min: 0}}  # those with CSF
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: fuzzy_hybrid}
  hippocampus: {kind: hippocampus, source: t1}
  csf: {kind: table, columns: [elecsys_abeta42, elecsys_tau, elecsys_ptau]}
models:
  trees:  # stage 2 alone, which can see either biomarker
    family: hlm1
    inputs: [hippocampus, csf]
    params: {two_class_stage: 2, ratio: [elecsys_ptau, elecsys_abeta42]}
grid:
  task:
    CN-AD: {label.classes: [CN, AD]}
    MCI-AD: {label.classes: [MCI, AD]}
  biomarkers:
    volume: {models.trees.params.biomarkers: volume}
    csf: {models.trees.params.biomarkers: csf, models.trees.params.fuzzify: false}
    fuzzy_csf: {models.trees.params.biomarkers: csf}
    both: {models.trees.params.fuzzify: false}
    fuzzy_both: {}
evaluation: {test: {fraction: 0.3}, inner_folds: 3, seed: 0}
