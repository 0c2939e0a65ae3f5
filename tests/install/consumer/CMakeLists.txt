# Somebody else's project. It fetches Blockpipe if given a URL, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(BLOCKPIPE_URL)
  include(FetchContent)
  FetchContent_Declare(blockpipe GIT_REPOSITORY "${BLOCKPIPE_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(blockpipe)
else()
  find_package(blockpipe 1.0 REQUIRED)
  add_executable(with_lua with_lua.c)
  target_link_libraries(with_lua PRIVATE blockpipe::lua)
endif()

add_executable(with_shared tiny_vm.c)
target_link_libraries(with_shared PRIVATE blockpipe::provider)
add_executable(with_static tiny_vm.c)
target_link_libraries(with_static PRIVATE blockpipe::provider_static)
