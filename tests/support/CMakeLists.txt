add_library(test_support STATIC descriptors.c rig.c)
target_compile_definitions(test_support PUBLIC SIMGPU_PATH="$<TARGET_FILE:simgpu>"
  PRIVATE POCL_CACHE="${PROJECT_BINARY_DIR}/tests/pocl-cache")
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_support PUBLIC OpenCL::OpenCL Threads::Threads)
add_dependencies(test_support simgpu)
