file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(hywait_commands PRIVATE ${sources})
target_link_libraries(hywait_commands PRIVATE simgpu_static)
