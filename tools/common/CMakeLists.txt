# Needs only libc, so the layer can link it too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hywait_common STATIC ${sources})
target_include_directories(hywait_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hywait_common PUBLIC m)
