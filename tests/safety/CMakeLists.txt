# In simulated time, with the layer linked in.
add_library(safety_simulation STATIC simulation.c $<TARGET_OBJECTS:hywait_layer>)
target_link_libraries(safety_simulation PUBLIC test_support hywait_engine hywait_common
  ${CMAKE_DL_LIBS})
hywait_add_suite(safety_simulated
  SOURCES bounds.c budgets.c flood.c forecasts.c own_calls.c own_waits.c oversleep.c
  LIBRARIES safety_simulation)

add_executable(safety_search search.c)
target_link_libraries(safety_search PRIVATE safety_simulation)
if(NOT HYWAIT_SANITIZE)
  hywait_add_test(safety_search safety_search 600 1)
endif()

# In real time, through the loader and the launcher.
add_executable(safety_host host.c)
target_link_libraries(safety_host PRIVATE test_support)
add_library(safety_oversleep MODULE oversleep.c)
target_include_directories(safety_oversleep PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(safety_oversleep PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

hywait_add_suite(safety LIBRARIES test_support hywait_static PkgConfig::JANSSON ${CMAKE_DL_LIBS}
  SOURCES cancellation.c guest.c quirks.c real_time.c scaling.c threaded_bounds.c
          threads.c ../layer/shell.c ../mailbox/server.c)
target_compile_definitions(test_safety PRIVATE HYWAIT_PATH="$<TARGET_FILE:hywait_cli>"
  LAYER_PATH="$<TARGET_FILE:hywait_layer>" PROGRAMS_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  OVERSLEEP_PATH="$<TARGET_FILE:safety_oversleep>" SANITIZED=$<BOOL:$<1:${HYWAIT_SANITIZE}>>)
set_target_properties(test_safety PROPERTIES ENABLE_EXPORTS ON) # The layer calls threads.c too.
add_dependencies(test_safety hywait_cli safety_host safety_oversleep)
