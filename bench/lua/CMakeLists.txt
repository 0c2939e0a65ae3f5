if(NOT TARGET plain_lua)
  return()
endif()

add_library(lua-hooks MODULE hooks.c)
blockpipe_own_code(lua-hooks)
target_include_directories(lua-hooks SYSTEM PRIVATE
                           $<TARGET_PROPERTY:plain_lua,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(lua-hooks PROPERTIES PREFIX "" OUTPUT_NAME hooks
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(benchmarks lua-hooks)
