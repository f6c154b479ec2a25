# Finds each dependency, or stops with the command that installs it.

function(talweg_missing name debian conda)
  message(FATAL_ERROR "Talweg needs ${name}. Install it with one of\n"
    "  apt-get install ${debian}\n  conda install -c conda-forge ${conda}")
endfunction()

macro(talweg_find package debian conda)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${package}_FOUND)
    talweg_missing(${package} ${debian} ${conda})
  endif()
endmacro()

talweg_find(PkgConfig pkg-config pkg-config)
talweg_find(Eigen3 libeigen3-dev eigen CONFIG)
talweg_find(TBB libtbb-dev tbb-devel CONFIG)
talweg_find(Boost libboost-dev libboost-devel CONFIG)
talweg_find(fmt libfmt-dev fmt CONFIG)
talweg_find(nlohmann_json nlohmann-json3-dev nlohmann_json CONFIG)
talweg_find(pugixml libpugixml-dev pugixml CONFIG)

# libzip and libtiff would add 1.5 ms to a start of 1.3 ms, so each is loaded when first needed, by
# the path of its major version. A wheel links them instead, since only then can it bundle them.
function(talweg_find_loaded name header debian conda)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    talweg_missing(lib${name} ${debian} ${conda})
  endif()
  file(REAL_PATH ${${name}_LIBRARY} path)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path ${path})
  set(${name}_LOADED ${path} PARENT_SCOPE)
endfunction()
talweg_find_loaded(zip zip.h libzip-dev libzip)
talweg_find_loaded(tiff tiffio.h libtiff-dev libtiff)

pkg_check_modules(sleef QUIET IMPORTED_TARGET sleef)
if(NOT sleef_FOUND)
  talweg_missing(SLEEF libsleef-dev sleef)
endif()

# Only Highway's headers are used: linking its library would add milliseconds to each start.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h)
if(NOT HIGHWAY_INCLUDE_DIR)
  talweg_missing(Highway libhwy-dev libhwy)
endif()
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h)
if(NOT FAST_FLOAT_INCLUDE_DIR)
  talweg_missing(fast_float libfast-float-dev fast_float)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h)
  if(NOT XBYAK_INCLUDE_DIR)
    talweg_missing(Xbyak libxbyak-dev xbyak)
  endif()
endif()
add_library(talweg_headers INTERFACE)
target_include_directories(talweg_headers SYSTEM INTERFACE
  ${HIGHWAY_INCLUDE_DIR} ${FAST_FLOAT_INCLUDE_DIR} ${XBYAK_INCLUDE_DIR}
  ${zip_INCLUDE_DIR} ${tiff_INCLUDE_DIR})
