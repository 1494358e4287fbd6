# Real drivers are not built for a sanitizer.
if(HYWAIT_SANITIZE)
  return()
endif()

add_executable(drivers_program program.c)
target_link_libraries(drivers_program PRIVATE test_support)
add_executable(drivers_library library.c)
target_link_libraries(drivers_library PRIVATE PkgConfig::CRITERION test_support hywait)

function(add_driver_test driver name)
  hywait_add_test(drivers_${driver}_${name} ${CMAKE_CURRENT_SOURCE_DIR}/with-driver ${driver}
    ${ARGN})
  set_tests_properties(drivers_${driver}_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

set(compare ${CMAKE_CURRENT_SOURCE_DIR}/compare $<TARGET_FILE:hywait_cli>)
foreach(driver oclgrind rusticl intel)
  add_driver_test(${driver} drop_in ${compare} $<TARGET_FILE:drivers_program>)
  add_driver_test(${driver} library $<TARGET_FILE:drivers_library> --jobs 1)
endforeach()
add_driver_test(intel random ${compare} $<TARGET_FILE:layer_random> listed 1 100)
add_driver_test(rusticl random ${compare} $<TARGET_FILE:layer_random> listed 1 10)

# For tools/bench/real-drivers.
add_executable(drivers_loop loop.c)
target_link_libraries(drivers_loop PRIVATE test_support)
