# Open MPI, which only //tests/distributed needs.
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5.0.11=hee33aa4_0
