pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
include_directories(${PROJECT_SOURCE_DIR})

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
