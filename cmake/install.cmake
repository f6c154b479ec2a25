# Installs the command, the library, its headers and the package that `find_package(talweg)` reads.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/talweg)

install(TARGETS talweg_command)
install(TARGETS talweg EXPORT talweg-targets)
install(DIRECTORY include/talweg TYPE INCLUDE)
install(EXPORT talweg-targets NAMESPACE talweg:: DESTINATION ${package_dir})
write_basic_package_version_file(talweg-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/talweg-config.cmake ${PROJECT_BINARY_DIR}/talweg-config-version.cmake
  DESTINATION ${package_dir})
