if(NOT TARGET blockpipe-lua)
  return()
endif()

add_library(lua_test STATIC support/lua_test.c)
blockpipe_own_code(lua_test)
target_link_libraries(lua_test PUBLIC test_support)

add_executable(lua-oracle support/runner.c support/oracle.c)
target_link_libraries(lua-oracle PRIVATE plain_lua blockpipe_base)
add_executable(lua-embedded support/runner.c support/inspect.c)
target_link_libraries(lua-embedded PRIVATE blockpipe_lua)
target_include_directories(lua-embedded PRIVATE "${PROJECT_SOURCE_DIR}/hosts/lua")
foreach(runner lua-oracle lua-embedded)
  blockpipe_own_code(${runner})
  target_compile_options(${runner} PRIVATE -fno-strict-aliasing)
  set_target_properties(${runner} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

add_executable(lua-application support/application.c)
blockpipe_own_code(lua-application)
target_link_libraries(lua-application PRIVATE blockpipe_lua_shared Threads::Threads)

add_executable(plain-application support/application.c)
blockpipe_own_code(plain-application)
target_link_libraries(plain-application PRIVATE plain_lua Threads::Threads)
set_target_properties(plain-application PROPERTIES ENABLE_EXPORTS ON)

add_library(lua-native-module MODULE support/native_module.c)
blockpipe_own_code(lua-native-module)
target_include_directories(lua-native-module SYSTEM PRIVATE
                           $<TARGET_PROPERTY:plain_lua,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(lua-native-module PROPERTIES PREFIX "" OUTPUT_NAME native
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_executable(lua-clocked support/clocked.c)
target_link_libraries(lua-clocked PRIVATE blockpipe_lua)
add_executable(plain-clocked support/clocked.c $<TARGET_OBJECTS:blockpipe_lua_module>)
target_link_libraries(plain-clocked PRIVATE plain_lua blockpipe_provider)
target_link_options(plain-clocked PRIVATE "LINKER:--whole-archive" $<TARGET_FILE:plain_lua>
                    "LINKER:--no-whole-archive")
foreach(runner lua-clocked plain-clocked)
  blockpipe_own_code(${runner})
  target_link_options(${runner} PRIVATE "LINKER:--wrap=bp_provider_create,--wrap=bp_vm_create")
endforeach()

function(add_test_module name)
  add_library(lua-${name} MODULE support/${name}.c)
  blockpipe_own_code(lua-${name})
  set_target_properties(lua-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(lua_test lua-${name})
endfunction()

add_test_module(stopwatch)
add_test_module(own_allocator)
target_link_options(lua-own_allocator PRIVATE "LINKER:-z,nodelete")
if(BLOCKPIPE_LUA_5.1_HEADERS)
  foreach(name jit_oracle jit_native)
    add_test_module(${name})
    target_include_directories(lua-${name} SYSTEM PRIVATE "${BLOCKPIPE_LUA_5.1_HEADERS}")
  endforeach()
  target_link_libraries(lua-jit_oracle PRIVATE blockpipe_base)
  target_link_options(lua-jit_oracle PRIVATE "LINKER:-z,nodelete")
endif()

add_dependencies(lua_test lua-clocked plain-clocked blockpipe-lua plain-lua lua-oracle lua-embedded lua-application
                 plain-application lua-native-module blockpipe_lua_module blockpipe_inject)
blockpipe_add_suites(lua_test)
target_link_libraries(lua.call_reports PRIVATE blockpipe_lua)
target_link_libraries(lua.memory PRIVATE blockpipe_lua)
target_link_libraries(lua.analysis PRIVATE blockpipe_lua)
target_include_directories(lua.analysis PRIVATE "${PROJECT_SOURCE_DIR}/hosts/lua")
