file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/icd\\.c$")

# The driver without a loader, for replay.
add_library(simgpu_static STATIC ${sources})
target_include_directories(simgpu_static PUBLIC ${PROJECT_SOURCE_DIR} ${OpenCL_INCLUDE_DIRS})
target_include_directories(simgpu_static PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(simgpu_static PUBLIC Threads::Threads)

add_library(simgpu MODULE icd.c)
target_link_libraries(simgpu PRIVATE simgpu_static)
# Its thread must outlive a loader's dlclose.
target_link_options(simgpu PRIVATE LINKER:-z,nodelete)
set_target_properties(simgpu PROPERTIES OUTPUT_NAME hywait-simgpu
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR})
install(TARGETS simgpu LIBRARY DESTINATION ${HYWAIT_MODULE_DIR})

add_subdirectory(cuda)
