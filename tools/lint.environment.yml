channels: [conda-forge, nodefaults]
dependencies:
  - buildifier=8.5.1=ha8f183a_0
  - clang=22.1.0
  - clang-tools=22.1.0=default_h99862b1_0
  - compiler-rt=22.1.0
  - mypy=1.20.0=py312h4c3975b_0
  - python=3.12.15=h5f976f7_2_cpython
  - ruff=0.16.9=hbcb56a7_0
