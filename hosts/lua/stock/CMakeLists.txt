# The module for stock Lua 5.4. The rockspec builds this folder by itself.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(blockpipe_lua_module LANGUAGES C)
  add_subdirectory(../../.. blockpipe EXCLUDE_FROM_ALL)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  set(BLOCKPIPE_LUA_INCLUDE_DIR "" CACHE PATH "The folder of Lua 5.4's lua.h")
endif()

blockpipe_sources(sources *.c ../common/*.c)
add_library(blockpipe_lua_module MODULE ${sources})
blockpipe_own_code(blockpipe_lua_module)
target_include_directories(blockpipe_lua_module PRIVATE ..)
target_include_directories(blockpipe_lua_module SYSTEM PRIVATE ${BLOCKPIPE_LUA_INCLUDE_DIR})
target_compile_options(blockpipe_lua_module PRIVATE -fno-plt)
target_link_libraries(blockpipe_lua_module PRIVATE blockpipe_provider)
target_link_options(blockpipe_lua_module PRIVATE "LINKER:--exclude-libs,ALL")
set_target_properties(blockpipe_lua_module PROPERTIES PREFIX "" OUTPUT_NAME blockpipe
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/lua")
