# The oldest Python that the wheel supports: its headers, and the interpreter that packs the wheel.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.10.22=h267e890_0_cpython
