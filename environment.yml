# Talweg's build and test tools from conda-forge. Inside this environment ./dev needs no apt.
name: talweg
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - eigen
  - libhwy
  - sleef
  - tbb-devel
  - libboost-devel
  - fast_float
  - fmt
  - xbyak
  - libzip
  - pugixml
  - libtiff
  - nlohmann_json
  - gtest
  - rapidcheck
  - gnuplot
  - python
