pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
include_directories(${PROJECT_SOURCE_DIR})

# hywait_add_subcommand(NAME LIBRARY...): the program behind `hywait NAME`, from this folder.
# All but its main.c is also the library hywait_NAME_parts, which tests link.
function(hywait_add_subcommand name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(hywait_${name}_parts STATIC ${sources})
  target_link_libraries(hywait_${name}_parts PUBLIC ${ARGN} hywait_common hywait_static
    PkgConfig::JANSSON PkgConfig::URING Threads::Threads)

  add_executable(hywait_${name} main.c)
  target_link_libraries(hywait_${name} PRIVATE hywait_${name}_parts)
  target_link_options(hywait_${name} PRIVATE LINKER:--as-needed)
  set_target_properties(hywait_${name} PROPERTIES OUTPUT_NAME hywait-${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HYWAIT_MODULE_DIR})
  install(TARGETS hywait_${name} DESTINATION ${HYWAIT_MODULE_DIR})
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER parts EXCLUDE REGEX "/python/CMakeLists\\.txt$") # It has an option of its own.
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
