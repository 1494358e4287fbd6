# Defines hywait::hywait, the shared library, and hywait::static, which link OpenCL if it is found;
# and hywait::cuda, the shared library alone.
include(CMakeFindDependencyMacro)
find_package(OpenCL QUIET)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hywait-targets.cmake)
if(NOT TARGET hywait::cuda)
  add_library(hywait::cuda INTERFACE IMPORTED)
  set_target_properties(hywait::cuda PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES $<TARGET_PROPERTY:hywait::hywait,INTERFACE_INCLUDE_DIRECTORIES>
    INTERFACE_LINK_LIBRARIES $<TARGET_FILE:hywait::hywait>)
endif()
