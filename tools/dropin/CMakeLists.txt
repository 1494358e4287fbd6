set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR})

# This folder is what the layer and the launcher both need: the settings and the report.
file(GLOB shared CONFIGURE_DEPENDS *.c)
file(GLOB sources CONFIGURE_DEPENDS opencl/*.c cuda/*.c)

add_library(hywait_layer MODULE ${sources} ${shared})
target_link_libraries(hywait_layer PRIVATE hywait_engine hywait_common ${CMAKE_DL_LIBS})
target_link_options(hywait_layer PRIVATE
  LINKER:-z,nodelete LINKER:-z,now LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hywait_layer PROPERTIES OUTPUT_NAME hywait-layer)

# The launcher links this name to the layer-capable loader. The empty library only lends the name.
set(capable_loader libhywait-loader.so)
file(GENERATE OUTPUT empty.c CONTENT "")
add_library(hywait_loader_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(hywait_loader_name PROPERTIES OUTPUT_NAME hywait-loader
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(hywait_front MODULE opencl/front/front.c)
target_compile_definitions(hywait_front PRIVATE HYWAIT_CAPABLE_LOADER="${capable_loader}")
target_link_libraries(hywait_front PRIVATE hywait_loader_name Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hywait_front PRIVATE LINKER:--no-as-needed LINKER:-z,nodelete
  LINKER:-soname,libOpenCL.so.1 LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/opencl/front/front.map)
set_target_properties(hywait_front PROPERTIES OUTPUT_NAME hywait-front
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

add_executable(hywait_platforms opencl/front/platforms.c)
target_link_libraries(hywait_platforms PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(hywait_platforms PROPERTIES OUTPUT_NAME hywait-platforms)

# Its dlopen must end in a jump, and it goes into programs that have no sanitizer.
add_library(hywait_preload SHARED cuda/preload/preload.c cuda/preload/rebind.c)
target_include_directories(hywait_preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(hywait_preload PRIVATE -O2 -foptimize-sibling-calls -fno-lto
  -fno-sanitize=all)
target_link_options(hywait_preload PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(hywait_preload PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(hywait_preload PROPERTIES OUTPUT_NAME hywait-preload)

# Both of the front's dependencies are loaded before it, and are matched by their sonames.
add_library(hywait_cuda_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(hywait_cuda_name PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(hywait_cuda_front MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(hywait_cuda_front PRIVATE hywait_preload hywait_cuda_name)
target_link_options(hywait_cuda_front PRIVATE LINKER:--no-as-needed)
set_target_properties(hywait_cuda_front PROPERTIES OUTPUT_NAME hywait-cuda-front
  SKIP_BUILD_RPATH ON)

foreach(target hywait_front hywait_platforms)
  target_include_directories(${target} PRIVATE ${OpenCL_INCLUDE_DIRS})
endforeach()
install(TARGETS hywait_layer hywait_front hywait_platforms hywait_preload hywait_cuda_front
  DESTINATION ${HYWAIT_MODULE_DIR})

target_sources(hywait_commands PRIVATE ${shared})
target_compile_definitions(hywait_commands PRIVATE HYWAIT_CAPABLE_LOADER="${capable_loader}")
add_dependencies(hywait_cli hywait_cuda_front hywait_layer hywait_front hywait_platforms)
