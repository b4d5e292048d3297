# What only the tests need, and is too large to ask of every user of the GPU runtimes.
name: raddle-tests
channels:
  - conda-forge
dependencies:
  - julia >=1.10
  # It is loaded with no card present, and its header checks our declarations.
  - cutensor 2.*
  - cuda-version 13.*
  - dlpack >=1
