# One libFuzzer program for each parser, under AddressSanitizer and UndefinedBehaviorSanitizer. Each
# is built from only the folders that it needs.
#
#   cmake -S . -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 -DTALWEG_FUZZERS=ON
#   cmake --build build/fuzz --target fuzz          runs each for TALWEG_FUZZ_SECONDS
#   cmake --build build/fuzz --target fuzz_jcamp    runs one

set(TALWEG_FUZZ_SECONDS 600 CACHE STRING "How long each fuzz target runs")

add_library(fuzz_flags INTERFACE)
target_compile_options(fuzz_flags INTERFACE -O1 -gline-tables-only -UNDEBUG -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz_flags INTERFACE -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzz_flags INTERFACE talweg_internal)

function(talweg_fuzz_library name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  file(GLOB library_sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${library_sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PUBLIC fuzz_flags)
endfunction()

add_custom_target(fuzz)

function(talweg_fuzzer name library)
  add_executable(${name}_fuzzer ${name}.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${library})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
  add_custom_target(fuzz_${name} USES_TERMINAL
    COMMAND ${name}_fuzzer -max_total_time=${TALWEG_FUZZ_SECONDS} -timeout=10 -rss_limit_mb=1024
      -verbosity=0 -print_final_stats=1 corpus/${name} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  add_dependencies(fuzz fuzz_${name})
endfunction()

talweg_fuzz_library(fuzz_core core/*.cpp)
talweg_fuzz_library(fuzz_io io/*.cpp)
target_link_libraries(fuzz_io PUBLIC fuzz_core ${zip_LIBRARY} ${tiff_LIBRARY})
talweg_fuzz_library(fuzz_linalg linalg/*.cpp)
target_link_libraries(fuzz_linalg PUBLIC fuzz_core)
foreach(target IN ITEMS talweg_portable talweg_avx2 talweg_avx512)
  if(TARGET ${target})
    target_sources(fuzz_linalg PRIVATE $<TARGET_OBJECTS:${target}>)
  endif()
endforeach()
talweg_fuzz_library(fuzz_expr expr/*.cpp)
target_link_libraries(fuzz_expr PUBLIC fuzz_linalg)

talweg_fuzzer(delimited fuzz_io)
talweg_fuzzer(jcamp fuzz_io)
talweg_fuzzer(array fuzz_io)
talweg_fuzzer(workbook fuzz_io)
talweg_fuzzer(libsvm fuzz_io)
talweg_fuzzer(formula fuzz_expr)
