# "A Dual Stream Deep Learning Framework for Alzheimer's Disease Detection Using MRI Sonification".
# COHORT is a file from `alzray import adni`. YAMNet comes from TF Hub, through the yamnet extra.
name: sonification
cohort: ${COHORT}
subject: subject
label: {column: diagnosis, classes: [CN, AD]}
covariates: {age: age, sex: sex, site: site}
inputs:
  t1: {kind: mri, column: t1, preset: sonification}
  slice: {kind: slices, source: t1, select: entropy}
  sound: {kind: sonified, source: slice, embedding: yamnet}
models:
  image: {family: light_cnn, inputs: [slice]}
  audio: {family: random_forest, inputs: [sound]}
  fusion: {family: stack, members: [image, audio]}
  plain: {family: plain_cnn, inputs: [slice], params: {dense: 64}}
  mobilenet1:
    family: transfer
    inputs: [slice]
    params: {backbone: mobilenetv1_100.ra4_e3600_r224_in1k, side: 150, dense: 64, learning_rate: 0.0001}
  mobilenet2:
    family: transfer
    inputs: [slice]
    params: {backbone: mobilenetv2_100.ra_in1k, side: 150, dense: 64, learning_rate: 0.0001}
  efficientnet:  # the paper gives only its cost
    family: transfer
    inputs: [slice]
    params: {backbone: efficientnet_b0.ra_in1k, side: 150, dense: 64, learning_rate: 0.0001}
grid:
  task:
    CN-AD: {label.classes: [CN, AD]}
    MCI-AD: {label.classes: [MCI, AD]}
    CN-MCI: {label.classes: [CN, MCI]}
  inputs.slice.planes: [axial, coronal, sagittal]
  inputs.slice.segments: [4, 5, 6, 7, 8, 9, 10, 11, 12]
  inputs.sound.order: [hilbert, raster]
evaluation: {test: {folds: 5}, inner_folds: 5, seed: 0}
