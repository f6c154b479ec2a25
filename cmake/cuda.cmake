# Embeds the headers that GPU kernels are compiled with at run time. No part of CUDA is needed here.

file(GLOB kernel_headers CONFIGURE_DEPENDS src/kernel/*.hpp src/cuda/device/*.hpp)
list(APPEND kernel_headers ${PROJECT_SOURCE_DIR}/include/talweg/loss.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_headers})

set(entries "")
foreach(header IN LISTS kernel_headers)
  file(READ ${header} text)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${header})
  string(REGEX MATCH "/(.*)" name ${name})
  string(APPEND entries "      {\"${CMAKE_MATCH_1}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(CONFIGURE OUTPUT embedded_headers.cpp @ONLY CONTENT [[
// Written by cmake/cuda.cmake.
#include "cuda/compiler.hpp"

std::span<const talweg::cuda::Header> talweg::cuda::embedded_headers() {
  static constexpr Header headers[] = {
@entries@  };
  return headers;
}
]])
target_sources(talweg PRIVATE ${PROJECT_BINARY_DIR}/embedded_headers.cpp)
