# It links the engine without its back ends, and no GPU API.
hywait_add_suite(new_source
  SOURCES new_source.c "$<FILTER:$<TARGET_OBJECTS:hywait_engine>,EXCLUDE,hywait_engine.dir/(opencl|cuda)/>"
  LIBRARIES PkgConfig::URING Threads::Threads m)
target_include_directories(test_new_source PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(test_new_source hywait_engine)

if(NOT HYWAIT_SANITIZE)
  hywait_add_test(includes ${CMAKE_CURRENT_SOURCE_DIR}/check-includes ${CMAKE_C_COMPILER})
endif()
