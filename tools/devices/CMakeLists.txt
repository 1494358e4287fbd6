# Devices, and kernels of a chosen duration, for bench and doctor. No GPU library is linked.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hywait_devices STATIC ${sources})
target_include_directories(hywait_devices PUBLIC ${OpenCL_INCLUDE_DIRS})
target_link_libraries(hywait_devices PUBLIC hywait_common hywait_static)
