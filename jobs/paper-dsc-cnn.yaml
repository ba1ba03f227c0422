# "DSC-CNN: A Dual-Stream CNN with Cognitive Embedding Fusion for Early Alzheimer's Diagnosis", with its three ablations.
# COHORT is a file from `alzray import adni`. MMSE enters the diagnosis, which the report points out. See docs/papers.md.
name: dsc-cnn
cohort: ${COHORT}
subject: subject
label: {column: stage, classes: [CN, EMCI, LMCI, AD]}
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: dsc_cnn}
  clinical: {kind: table, columns: [age, sex, mmse, apoe4]}
  anatomy: {kind: regions, source: t1}
models:
  full: {family: dsc_cnn, inputs: &all [t1, clinical, anatomy]}
  mri_only: {family: dsc_cnn, inputs: *all, params: {clinical: false}}
  concatenated: {family: dsc_cnn, inputs: *all, params: {fusion: concatenate}}
  no_attention: {family: dsc_cnn, inputs: *all, params: {attention: false}}
grid:
  protocol:
    cross-validation: {evaluation.test: {folds: 10}, evaluation.inner_folds: 3}
    hold-out: {evaluation.test: {fraction: 0.2}, evaluation.inner_folds: 10}
evaluation: {seed: 0}
