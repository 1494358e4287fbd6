# The extension keeps to the stable ABI, so one build serves every Python from 3.10 on.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
set(site_dir lib/python3/dist-packages)
set(package_dir ${site_dir}/hywait)

add_library(hywait_python MODULE native.c signals.c)
target_include_directories(hywait_python PRIVATE ${PROJECT_SOURCE_DIR} ${OpenCL_INCLUDE_DIRS})
target_compile_definitions(hywait_python PRIVATE Py_LIMITED_API=0x030a0000)
target_link_libraries(hywait_python PRIVATE hywait Python3::Module)
# A CUDA program needs no OpenCL installed.
target_link_options(hywait_python PRIVATE LINKER:--as-needed)

# A wheel carries the library beside the extension.
set(libdir ${CMAKE_INSTALL_FULL_LIBDIR})
cmake_path(RELATIVE_PATH libdir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}/${package_dir})
set_target_properties(hywait_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${package_dir}
  INSTALL_RPATH "$ORIGIN;$ORIGIN/${libdir}" BUILD_WITH_INSTALL_RPATH ON)

file(GLOB modules CONFIGURE_DEPENDS hywait/*.py hywait/*.pyi hywait/py.typed)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${package_dir})
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${PROJECT_BINARY_DIR}/${package_dir}/${name} SYMBOLIC)
endforeach()

install(TARGETS hywait_python DESTINATION ${package_dir})
install(FILES ${modules} DESTINATION ${package_dir})

file(CONFIGURE OUTPUT hywait.pth CONTENT "../../../${site_dir}\n")
install(CODE "set(pointer [[${CMAKE_CURRENT_BINARY_DIR}/hywait.pth]])")
install(SCRIPT pointer.cmake)
