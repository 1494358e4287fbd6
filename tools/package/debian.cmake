# `cpack` in the build directory makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hywait authors")
set(CPACK_PACKAGE_DESCRIPTION
  "A library, and a launcher for unmodified programs, that sleep while a CUDA or
OpenCL device works and wake just before it ends. Includes the headers, the manual
and the examples.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# A module that is loaded only after CUDA's driver names it, and must not make it a dependency.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR}
  ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR}/simcuda)
# CPack's own list would offer the launcher's private modules, one as libOpenCL, to other packages.
file(CONFIGURE OUTPUT shlibs CONTENT "libhywait 0 hywait (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/shlibs)
# A loader with layers, for the launcher; then what building against the library takes.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "ocl-icd-libopencl1 (>= 2.3), ocl-icd-opencl-dev | opencl-dev, liburing-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "opencl-icd, python3 (>= 3.10)")
include(CPack)
