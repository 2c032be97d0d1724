# conda env create -f environment.yml, in the checkout; mamba and micromamba read it too.
name: pi-jev
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.16
  - nodejs=24
  - pip
  - pip:
      - -c constraints.txt
      - -e .[course,test]
