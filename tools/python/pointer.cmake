# Runs at install time. Under a prefix such as /usr/local or ~/.local, Python searches a folder named
# for its version, which gets a pointer to the package. Debian's searches /usr/lib/python3 itself.
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  return()
endif()
execute_process(OUTPUT_VARIABLE searched OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND python3 -c
  "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=';')")
foreach(folder IN LISTS searched)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE below)
  if(below MATCHES "^lib(64)?/python3\\.[0-9]+/[^/]+$")
    file(INSTALL "${pointer}" DESTINATION "${folder}")
  endif()
endforeach()
