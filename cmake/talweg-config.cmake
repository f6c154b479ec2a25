# Defines the target talweg::talweg, after finding the libraries that it links to.

include(CMakeFindDependencyMacro)
find_dependency(fmt CONFIG)
find_dependency(TBB CONFIG)
find_dependency(pugixml CONFIG)
find_dependency(PkgConfig)
pkg_check_modules(sleef REQUIRED QUIET IMPORTED_TARGET sleef)
include(${CMAKE_CURRENT_LIST_DIR}/talweg-targets.cmake)
