file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(simcuda SHARED ${sources})
target_include_directories(simcuda PUBLIC ${PROJECT_SOURCE_DIR} ${OpenCL_INCLUDE_DIRS})
target_link_libraries(simcuda PRIVATE simgpu_static)
# As in NVIDIA's, a library in front of it changes neither its own calls nor cuGetProcAddress.
target_link_options(simcuda PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(simcuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR}/simcuda)
install(TARGETS simcuda LIBRARY DESTINATION ${HYWAIT_MODULE_DIR}/simcuda)
