# Installs the library, and what lets other builds find it. No file names the prefix, so an
# installed tree can be moved.
include(CMakePackageConfigHelpers)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hywait)

install(TARGETS hywait hywait_static EXPORT hywait-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES CHANGELOG.md TYPE DOC)
if(HYWAIT_TOOLS)
  # In the checkout's layout, so that the links hold.
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC PATTERN man EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()

install(EXPORT hywait-targets NAMESPACE hywait:: DESTINATION ${cmake_dir})
write_basic_package_version_file(hywait-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/hywait-config.cmake
  ${PROJECT_BINARY_DIR}/hywait-config-version.cmake DESTINATION ${cmake_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE prefix_from_pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE libdir_from_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE includedir_from_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_DOCDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE docdir_from_prefix)
function(configure_pkgconfig pc_name pc_api)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hywait.pc.in ${pc_name}.pc @ONLY)
endfunction()
configure_pkgconfig(hywait " -lOpenCL")
configure_pkgconfig(hywait-cuda "")
install(FILES ${PROJECT_BINARY_DIR}/hywait.pc ${PROJECT_BINARY_DIR}/hywait-cuda.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
