# Defines hywait::hywait, the shared library, and hywait::static.
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hywait-targets.cmake)
