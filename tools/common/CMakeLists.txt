# Each user links only the files that it calls, so the drop-in can link this too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(RELATIVE_PATH modules_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/hywait)
file(RELATIVE_PATH bin_from_modules ${CMAKE_INSTALL_FULL_LIBDIR}/hywait ${CMAKE_INSTALL_FULL_BINDIR})
add_library(hywait_common STATIC ${sources})
target_include_directories(hywait_common PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hywait_common PUBLIC m ${CMAKE_DL_LIBS})
target_compile_definitions(hywait_common PUBLIC HYWAIT_VERSION="${PROJECT_VERSION}"
  PRIVATE HYWAIT_MODULES_FROM_BIN="${modules_from_bin}" HYWAIT_BIN_FROM_MODULES="${bin_from_modules}")
