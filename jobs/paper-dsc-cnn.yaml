# "DSC-CNN: A Dual-Stream CNN with Cognitive Embedding Fusion for Early Alzheimer's Diagnosis", with its three ablations.
# COHORT is a file from `alzray import adni`. MMSE enters the diagnosis, which the report points out.
name: dsc-cnn
cohort: ${COHORT}
subject: subject
label: {column: stage, classes: [CN, EMCI, LMCI, AD]}
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: dsc_cnn}
  clinical: {kind: table, columns: [age, sex, mmse, apoe4, hippocampus_mm3]}
models:
  full: {family: dsc_cnn, inputs: [t1, clinical]}
  mri_only: {family: dsc_cnn, inputs: [t1, clinical], params: {clinical: false}}
  concatenated: {family: dsc_cnn, inputs: [t1, clinical], params: {fusion: concatenate}}
  no_attention: {family: dsc_cnn, inputs: [t1, clinical], params: {attention: false}}
evaluation: {test: {folds: 10}, inner_folds: 3, seed: 0}
