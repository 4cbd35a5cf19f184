# hpcsim's compiled dependencies for a cluster, with parallel HDF5. From the checkout:
#     conda env create -f environment.yml && conda activate hpcsim && pip install ".[networks]"
# For Open MPI, write mpi_openmpi* below. See docs/install.md.
name: hpcsim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - h5py>=3.12=mpi_mpich*
  - mpi4py>=4.1
  - pandas>=2.2.2
  - pip
