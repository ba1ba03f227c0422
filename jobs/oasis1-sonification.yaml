# The sonification paper's comparison on open data: planes, Hilbert against raster, image against audio against fusion.
# YAMNET is a folder with YAMNet's weights. Sized for 2 CPU cores: the image stream runs at 64 pixels, not 150.
name: oasis1-sonification
cohort: ${DATA}/oasis1-slices/labels.csv
subject: ID
label:
  column: CDR
  classes: {CN: [0], impaired: [0.5, 1, 2]}
covariates: {age: Age, sex: M/F}
inputs:
  slice: {kind: image, column: coronal}
  yamnet: {kind: sonified, source: slice, embedding: yamnet, weights: "${YAMNET}"}
  bands: {kind: sonified, source: slice, embedding: bands}
models:
  image: {family: light_cnn, inputs: [slice], params: {side: 64}}
  audio: {family: random_forest, inputs: [yamnet]}
  fusion: {family: stack, members: [image, audio]}
  audio_bands: {family: random_forest, inputs: [bands]}
grid:
  inputs.slice.column: [axial, coronal, sagittal]
  order:
    hilbert: {inputs.yamnet.order: hilbert, inputs.bands.order: hilbert}
    raster: {inputs.yamnet.order: raster, inputs.bands.order: raster}
evaluation: {test: {folds: 5}, inner_folds: 2, seed: 0}
resources: {workers: 1, cpus_per_worker: 1}
