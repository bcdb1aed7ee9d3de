# MPICH, which only //tests/distributed needs.
channels: [conda-forge, nodefaults]
dependencies:
  - mpich=5.0.2=h76636b3_0
