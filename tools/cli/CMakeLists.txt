file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")

# All of the launcher but main(), so that tests can link it.
add_library(hywait_commands STATIC ${sources})
target_link_libraries(hywait_commands PUBLIC hywait_common hywait_static PkgConfig::URING
  Threads::Threads)

add_executable(hywait_cli main.c)
target_link_libraries(hywait_cli PRIVATE hywait_commands)
target_link_options(hywait_cli PRIVATE LINKER:--as-needed) # It must start with no OpenCL installed.
set_target_properties(hywait_cli PROPERTIES OUTPUT_NAME hywait)
install(TARGETS hywait_cli)
add_dependencies(hywait_cli simgpu simcuda hywait_bench hywait_doctor hywait_service hywait_tune)
