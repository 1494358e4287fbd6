# Someone else's project. It fetches hywait if REPOSITORY is set, and else finds an installed one.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(hywait GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(hywait)
else()
  find_package(hywait 0.1 REQUIRED)
endif()

add_executable(shared consumer.c)
target_link_libraries(shared PRIVATE hywait::hywait)
add_executable(static consumer.c)
target_link_libraries(static PRIVATE hywait::static)
add_executable(cuda cuda_consumer.c)
target_link_libraries(cuda PRIVATE hywait::cuda)
target_link_options(cuda PRIVATE LINKER:--no-as-needed)
