# The compiler and the libraries.
channels: [conda-forge, nodefaults]
dependencies:
  - benchmark=1.9.5=hecca717_0
  - cli11=2.7.2=h54a6638_1
  - cpp-httplib=0.43.2=h3b75817_0
  - eigen=5.0.1=h19c2612_3
  - gmock=1.17.0=ha770c72_1
  - gtest=1.17.0=h84d6215_1
  - gxx_linux-64=15.3.0=h39dd401_2
  - libabseil=20260526.0=cxx17_h0dc7533_3
  - libjpeg-turbo=3.2.0=hb03c661_1
  - libonnx=1.22.0=hd8ccbc4_2
  - libpng=1.6.59=h922cc85_0
  - libprotobuf=7.35.1=h622638d_3
  - libwebp-base=1.6.0=hd42ef1d_1
  - libzip=1.12.1=h6008cf6_0
  - nlohmann_json=3.12.0=h54a6638_2
  - onednn=3.13.4=threadpool_h2b436bf_0
  - patchelf=0.19.2=hee9eb32_0
  - sysroot_linux-64=2.28
  - yaml-cpp=0.8.0=h54a6638_1
  - zlib=1.3.2=h25fd6f3_3
