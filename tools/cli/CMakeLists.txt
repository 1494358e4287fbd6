file(GLOB sources CONFIGURE_DEPENDS *.c ../bench/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
file(RELATIVE_PATH modules_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/hywait)

# All of the command but main(), so that tests can link it.
add_library(hywait_commands STATIC ${sources})
target_link_libraries(hywait_commands PUBLIC hywait_static hywait_common PkgConfig::JANSSON
  PkgConfig::URING Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(hywait_commands PUBLIC HYWAIT_VERSION="${PROJECT_VERSION}"
  PRIVATE HYWAIT_MODULES_FROM_BIN="${modules_from_bin}")

add_executable(hywait_cli main.c)
target_link_libraries(hywait_cli PRIVATE hywait_commands)
set_target_properties(hywait_cli PROPERTIES OUTPUT_NAME hywait)
install(TARGETS hywait_cli)
add_dependencies(hywait_cli simgpu)
