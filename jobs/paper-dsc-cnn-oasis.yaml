# The DSC-CNN paper's second experiment, on ADNI and OASIS together. COHORT is a file from `alzray import adni`, and
# OASIS one from `alzray import oasis` on OASIS-1. That gives only CN and AD, and no APOE. See docs/papers.md.
name: dsc-cnn-oasis
cohort: {adni: "${COHORT}", oasis: "${OASIS}"}
subject: subject
label: {column: stage, classes: [CN, EMCI, LMCI, AD]}
filter: {age: {min: 55}}  # as in ADNI; OASIS-1 also has young adults
covariates: {age: age, sex: sex, site: cohort}  # all MCI is from ADNI, so a model must beat knowing the cohort
inputs:
  t1: {kind: mri, column: t1, preset: dsc_cnn, orientation: ASL}  # for OASIS-1, whose headers state none
  clinical: {kind: table, columns: [age, sex, mmse]}
  anatomy: {kind: regions, source: t1}
models:
  full: {family: dsc_cnn, inputs: [t1, clinical, anatomy]}
grid:
  protocol:
    cross-validation: {evaluation.test: {folds: 10}, evaluation.inner_folds: 3}
    hold-out: {evaluation.test: {fraction: 0.2}, evaluation.inner_folds: 10}
evaluation: {seed: 0}
