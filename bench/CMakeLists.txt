# Each benchmark is a folder with a run.sh. Its programs, if it has any, are built on demand as
# dependencies of the target `benchmarks`.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench/bin")
add_custom_target(benchmarks)
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}" EXCLUDE_FROM_ALL)
endforeach()
