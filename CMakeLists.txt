cmake_minimum_required(VERSION 3.25)
project(talweg VERSION 0.1.0 LANGUAGES CXX)

option(TALWEG_TESTS "Build the tests" OFF)
option(TALWEG_BENCHMARKS "Build the benchmarks, which need the peers" OFF)
option(TALWEG_PYTHON "Build the Python extension" OFF)
option(TALWEG_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # It warns falsely of "text" + std::string.
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wno-deprecated-declarations)  # Of std::stable_sort in GCC 12's library.
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/simd.cmake)
include(cmake/unity.cmake)

# What the project's own code sees, beyond the public headers.
add_library(talweg_internal INTERFACE)
target_include_directories(talweg_internal INTERFACE include src)
target_compile_definitions(talweg_internal INTERFACE TALWEG_VERSION="${PROJECT_VERSION}")
target_link_libraries(talweg_internal INTERFACE
  Eigen3::Eigen Boost::headers nlohmann_json::nlohmann_json talweg_headers
  fmt::fmt TBB::tbb PkgConfig::sleef pugixml::pugixml)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "/src/.*/simd/[^/]*$")
file(GLOB report_sources CONFIGURE_DEPENDS src/report/*.cpp src/report/figure/*.cpp)
list(REMOVE_ITEM sources ${simd_sources} ${report_sources})

# Reports and the command only arrange text, and compile a third sooner with less optimization.
set(talweg_light_options $<$<CONFIG:Release>:-O1>)
add_library(talweg_reports OBJECT ${report_sources})
target_link_libraries(talweg_reports PRIVATE talweg_internal)
target_compile_options(talweg_reports PRIVATE ${talweg_light_options})
talweg_unite_by_folder(talweg_reports)

add_library(talweg STATIC ${sources} $<TARGET_OBJECTS:talweg_reports>)
add_library(talweg::talweg ALIAS talweg)
talweg_add_simd_sources(talweg ${simd_sources})
target_compile_features(talweg PUBLIC cxx_std_20)
target_include_directories(talweg PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(talweg PRIVATE
  $<BUILD_INTERFACE:talweg_internal> fmt::fmt TBB::tbb PkgConfig::sleef pugixml::pugixml
  ${CMAKE_DL_LIBS})
if(SKBUILD)
  target_link_libraries(talweg PRIVATE ${zip_LIBRARY} ${tiff_LIBRARY})
else()
  set_source_files_properties(src/io/workbook.cpp src/io/tiff.cpp PROPERTIES COMPILE_DEFINITIONS
    "TALWEG_ZIP_LIBRARY=\"${zip_LOADED}\";TALWEG_TIFF_LIBRARY=\"${tiff_LOADED}\"")
endif()

talweg_unite_by_folder(talweg)
if(CMAKE_UNITY_BUILD)
  target_precompile_headers(talweg PRIVATE <algorithm> <array> <chrono> <cmath> <functional> <map>
    <memory> <mutex> <numeric> <optional> <span> <string> <variant> <vector> <fmt/format.h>)
endif()
# These loop over a few parameters, where the compiler's vectors only stall on the stores before them.
set_source_files_properties(src/solve/squares/dense_model.cpp src/solve/squares/descent.cpp
  src/solve/squares/linear_model.cpp src/solve/squares/saddle.cpp
  src/eval/evaluator.cpp src/fit/summary.cpp
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# Its sums and products must be rounded as they are written.
set_source_files_properties(src/eval/simd/pairs.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
include(cmake/cuda.cmake)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(talweg_command ${command_sources})
set_target_properties(talweg_command PROPERTIES OUTPUT_NAME talweg)
talweg_unite_by_folder(talweg_command)
target_compile_options(talweg_command PRIVATE ${talweg_light_options})
target_link_libraries(talweg_command PRIVATE talweg talweg_internal)

if(TALWEG_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(TALWEG_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TALWEG_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(TALWEG_FUZZERS)
  add_subdirectory(fuzz)
endif()
