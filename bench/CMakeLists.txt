talweg_find(Ceres libceres-dev ceres-solver CONFIG)
pkg_check_modules(peers REQUIRED IMPORTED_TARGET cminpack gsl nlopt liblbfgs)

# The C++ contenders, which bench/speed drives. The peers are compiled for `architecture`.
file(GLOB contenders CONFIGURE_DEPENDS native/*.cpp)
function(talweg_add_contenders name architecture)
  add_executable(${name} EXCLUDE_FROM_ALL ${contenders})
  target_compile_options(${name} PRIVATE -O3 -march=${architecture} -Wno-uninitialized
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_link_libraries(${name} PRIVATE talweg talweg_internal Ceres::ceres PkgConfig::peers)
endfunction()

talweg_add_contenders(bench_native native)
talweg_add_contenders(bench_avx2 x86-64-v3)

add_executable(bench_bundle EXCLUDE_FROM_ALL bundle.cpp)
target_link_libraries(bench_bundle PRIVATE Ceres::ceres)
