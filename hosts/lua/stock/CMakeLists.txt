# The module for stock Lua. The rockspec builds this folder by itself, for one release.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(blockpipe_lua_module LANGUAGES C)
  add_subdirectory(../../.. blockpipe EXCLUDE_FROM_ALL)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  set(BLOCKPIPE_LUA_INCLUDE_DIR "" CACHE PATH "The folder of Lua's lua.h")
endif()

# Adds lib/lua/VERSION/blockpipe.so, from the headers in the folders that follow.
function(blockpipe_add_lua_module target version)
  if(version STREQUAL 5.4)
    blockpipe_sources(sources *.c structs/*.c ../alarm/*.c ../common/*.c ../memory/*.c)
  else()
    blockpipe_sources(sources *.c api/*.c ../alarm/*.c)
    list(APPEND sources ../common/busted.c ../common/library.c ../common/natives.c
         ../common/process.c ../common/source.c ../memory/allocator.c ../memory/chain.c)
  endif()
  if(version STREQUAL 5.1)
    blockpipe_sources(jit_sources ../jit/*.c)
    list(APPEND sources ${jit_sources} ../common/flow.c)
  endif()
  add_library(${target} MODULE ${sources})
  blockpipe_own_code(${target})
  target_include_directories(${target} PRIVATE ..)
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_compile_options(${target} PRIVATE -fno-plt -fno-strict-aliasing
                         "-include${CMAKE_CURRENT_SOURCE_DIR}/weak.h")
  target_link_libraries(${target} PRIVATE blockpipe_provider blockpipe_base ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--exclude-libs,ALL")
  # TSan runs a library's atexit handlers even after dlclose(), and Lua 5.5 frees long strings
  # through the module's allocator.
  if(BLOCKPIPE_SANITIZE MATCHES thread OR version STREQUAL 5.5)
    target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME blockpipe
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/lua/${version}")
  if(CMAKE_PROJECT_NAME STREQUAL blockpipe)
    install(TARGETS ${target} DESTINATION "${CMAKE_INSTALL_LIBDIR}/lua/${version}" COMPONENT core)
  endif()
endfunction()

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  file(STRINGS "${BLOCKPIPE_LUA_INCLUDE_DIR}/lua.h" lines
       REGEX "define LUA_VERSION_(NUM[ \t]+50|MINOR_N[ \t]+)[0-9]")
  string(REGEX MATCH "[0-9]$" minor "${lines}")
  blockpipe_add_lua_module(blockpipe_lua_module "5.${minor}"
                           "${BLOCKPIPE_LUA_INCLUDE_DIR}")
  set_target_properties(blockpipe_lua_module PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/lua")
  return()
endif()

blockpipe_add_lua_module(blockpipe_lua_module 5.4 ${BLOCKPIPE_LUA_INCLUDE_DIR})
# Where release 1.0 had it.
add_custom_command(TARGET blockpipe_lua_module POST_BUILD
                   COMMAND "${CMAKE_COMMAND}" -E create_symlink 5.4/blockpipe.so
                           "${CMAKE_BINARY_DIR}/lib/lua/blockpipe.so")
foreach(version 5.1 5.2 5.3 5.5)
  find_path(BLOCKPIPE_LUA_${version}_HEADERS lua.h NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
            PATHS /usr/include/lua${version} /usr/local/include/lua${version}
                  "${BLOCKPIPE_DEPS_DIR}/lua${version}/include")
  if(BLOCKPIPE_LUA_${version}_HEADERS)
    blockpipe_add_lua_module(blockpipe_lua_module_${version} ${version}
                             "${BLOCKPIPE_LUA_${version}_HEADERS}")
    add_dependencies(blockpipe_lua_module blockpipe_lua_module_${version})
    if(CMAKE_CROSSCOMPILING) # Debian's luaconf.h includes this for a path that no module uses
      file(CONFIGURE OUTPUT "cross/lua${version}-deb-multiarch.h" CONTENT "")
      target_include_directories(blockpipe_lua_module_${version} PRIVATE
                                 "${CMAKE_CURRENT_BINARY_DIR}/cross")
    endif()
  else()
    message(STATUS "No headers of Lua ${version}: its module will not be built")
  endif()
endforeach()
