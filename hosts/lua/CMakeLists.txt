include(Lua.cmake)

blockpipe_find_lua_source(lua_source)
if(NOT lua_source)
  message(STATUS "No Lua source in ${BLOCKPIPE_LUA_SOURCE_DIR}: blockpipe-lua will not be built")
  return()
endif()

blockpipe_add_lua_host(blockpipe_lua blockpipe_provider)
set_target_properties(blockpipe_lua PROPERTIES OUTPUT_NAME blockpipe-lua)
if(EMSCRIPTEN OR WASI)
  return()
endif()

add_library(blockpipe_lua_shared SHARED inject/misplaced.c inject/restart.c)
blockpipe_own_code(blockpipe_lua_shared)
target_include_directories(blockpipe_lua_shared PRIVATE .)
target_link_libraries(blockpipe_lua_shared PRIVATE blockpipe_lua_core blockpipe_lua_host)
target_include_directories(blockpipe_lua_shared SYSTEM INTERFACE
                           $<TARGET_PROPERTY:blockpipe_lua_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_options(blockpipe_lua_shared PRIVATE "LINKER:-z,nodelete"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(blockpipe_lua_shared PROPERTIES OUTPUT_NAME blockpipe-lua
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

set(BLOCKPIPE_LUA_INCLUDE_DIR "${lua_source}" "${PROJECT_BINARY_DIR}/generated/lua")
add_subdirectory(stock)
add_subdirectory(inject)

find_library(BLOCKPIPE_READLINE readline)
find_path(BLOCKPIPE_READLINE_INCLUDE_DIR readline/readline.h)

# Makes the `lua` program from one of the libraries. It exports the C API for modules.
function(blockpipe_add_lua_program target library)
  blockpipe_find_lua_source(source)
  add_executable(${target} "${source}/lua.c")
  target_link_libraries(${target} PRIVATE "-Wl,--whole-archive" ${library} "-Wl,--no-whole-archive")
  target_link_options(${target} PRIVATE "LINKER:-E"
                      "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  if(BLOCKPIPE_READLINE AND BLOCKPIPE_READLINE_INCLUDE_DIR)
    target_compile_definitions(${target} PRIVATE LUA_USE_READLINE)
    target_link_libraries(${target} PRIVATE "${BLOCKPIPE_READLINE}")
  endif()
endfunction()

blockpipe_add_lua_program(blockpipe-lua blockpipe_lua)
add_library(blockpipe_lua_main OBJECT main.c)
blockpipe_own_code(blockpipe_lua_main)
target_link_libraries(blockpipe_lua_main PRIVATE blockpipe_lua)
target_link_libraries(blockpipe-lua PRIVATE blockpipe_lua_main)
target_compile_definitions(blockpipe-lua PRIVATE main=bplua_original_main)

if(BLOCKPIPE_TESTS)
  blockpipe_add_plain_lua(plain_lua)
  blockpipe_add_lua_program(plain-lua plain_lua)
  set_target_properties(plain-lua PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endif()
