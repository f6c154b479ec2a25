talweg_find(Ceres libceres-dev ceres-solver CONFIG)
pkg_check_modules(peers REQUIRED IMPORTED_TARGET cminpack gsl nlopt liblbfgs)

# Each file is a program. The peers are given the whole instruction set of this machine.
file(GLOB benchmarks CONFIGURE_DEPENDS *.cpp)
add_custom_target(benchmarks)
foreach(source IN LISTS benchmarks)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_compile_options(bench_${name} PRIVATE -O3 -march=native -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_link_libraries(bench_${name} PRIVATE talweg talweg_internal Ceres::ceres PkgConfig::peers)
  add_dependencies(benchmarks bench_${name})
endforeach()
