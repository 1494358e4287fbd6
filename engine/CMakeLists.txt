file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE policies CONFIGURE_DEPENDS ../policies/*.c)

# The library and the drop-in each have a copy. It opens the GPU APIs by name, and links neither.
add_library(hywait_engine OBJECT ${sources} ${policies})
target_include_directories(hywait_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}
  ${OpenCL_INCLUDE_DIRS})
target_link_libraries(hywait_engine PUBLIC PkgConfig::URING Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_options(hywait_engine PRIVATE -fno-math-errno)
# These files never meet a NaN or an infinity. Saying so inlines fmin, fmax and ceil, which a cold
# core would otherwise fetch from libm at every decision.
set_source_files_properties(${policies} model/sleep_cost.c model/schedule.c
  model/model.c model/shape.c
  core/outcome.c core/record.c PROPERTIES COMPILE_OPTIONS
  "-ffinite-math-only;-fno-signed-zeros;-fno-trapping-math")

# The library carries the text of the mailbox's kernel header, so programs need no include path.
set(kernel_header ${PROJECT_SOURCE_DIR}/include/hywait/mailbox.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_header})
file(READ ${kernel_header} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT generated/mailbox_cl.inc CONTENT "${bytes}\n")
target_include_directories(hywait_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_library(hywait SHARED $<TARGET_OBJECTS:hywait_engine>)
add_library(hywait_static STATIC $<TARGET_OBJECTS:hywait_engine>)
foreach(library hywait hywait_static)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} INTERFACE $<TARGET_NAME_IF_EXISTS:OpenCL::OpenCL>
    PRIVATE $<BUILD_INTERFACE:PkgConfig::URING> $<INSTALL_INTERFACE:uring> Threads::Threads m
    ${CMAKE_DL_LIBS})
endforeach()
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/hywait.map)
set_target_properties(hywait PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${version_script})
target_link_options(hywait PRIVATE -Xlinker --version-script=${version_script})
set_target_properties(hywait_static PROPERTIES OUTPUT_NAME hywait EXPORT_NAME static)
# Drivers cannot unregister a callback, so our code must outlive a dlclose.
target_link_options(hywait PRIVATE LINKER:-z,nodelete)
# Binding a function at its first call can take more stack than a small thread has.
target_link_options(hywait PRIVATE LINKER:-z,now)
add_library(hywait::hywait ALIAS hywait)
add_library(hywait::static ALIAS hywait_static)
# The same library, without OpenCL.
add_library(hywait_cuda INTERFACE)
target_include_directories(hywait_cuda INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hywait_cuda INTERFACE $<TARGET_FILE:hywait>)
add_dependencies(hywait_cuda hywait)
add_library(hywait::cuda ALIAS hywait_cuda)
