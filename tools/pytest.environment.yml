# For //tests/python and mypy. Its Python is newer than the one that the wheel is built with.
channels: [conda-forge, nodefaults]
dependencies:
  - auditwheel=6.6.0=pyhd8ed1ab_0
  - numpy=2.5.4=py312he827f4e_0
  - onnx=1.21.0=py312he0a7d46_0
  - onnxruntime=1.24.2=py312hb39aaa6_0_cpu
  - pip=26.2.1=pyh8b19718_0
  - pytest=9.1.1=pyhc364b38_2
  - python=3.12.15=h5f976f7_2_cpython
