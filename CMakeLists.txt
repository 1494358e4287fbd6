cmake_minimum_required(VERSION 3.21)
project(hywait VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Wait for CUDA and OpenCL work without burning a core")

option(HYWAIT_TOOLS "Build the command, the drop-in, the simulated GPU and the man pages"
  ${PROJECT_IS_TOP_LEVEL})
option(HYWAIT_TESTS "Build the tests and examples, which need the tools" ${HYWAIT_TOOLS})
option(HYWAIT_PYTHON "Build the Python package" ${HYWAIT_TOOLS})
option(HYWAIT_INSTALL "Install and package the library" ${PROJECT_IS_TOP_LEVEL})
option(HYWAIT_WERROR "Treat warnings as errors" OFF)
set(HYWAIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenCL REQUIRED)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing>=2.3)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed layout, so the command finds its modules the same way in both.
set(HYWAIT_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/hywait)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

add_compile_definitions(_GNU_SOURCE CL_TARGET_OPENCL_VERSION=300
  CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
  -Wformat=2 -Wundef -Wvla -Wwrite-strings $<$<BOOL:${HYWAIT_WERROR}>:-Werror>)
if(HYWAIT_SANITIZE)
  add_compile_options(-fsanitize=${HYWAIT_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HYWAIT_SANITIZE})
endif()

add_subdirectory(engine)
if(HYWAIT_TOOLS)
  add_subdirectory(tools)
  add_subdirectory(docs/man)
endif()
# Python cannot load an extension that has a sanitizer.
if(HYWAIT_PYTHON AND NOT HYWAIT_SANITIZE)
  add_subdirectory(tools/python)
endif()
if(HYWAIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HYWAIT_INSTALL)
  include(tools/package/install.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(tools/package/debian.cmake)
endif()
