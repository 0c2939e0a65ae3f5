if(NOT TARGET blockpipe-lua)
  return()
endif()

add_library(memory_checks STATIC checks.c)
blockpipe_own_code(memory_checks)
target_link_libraries(memory_checks PUBLIC test_support blockpipe_server)
add_dependencies(memory_checks blockpipe_cli blockpipe-lua)
blockpipe_add_suites(memory_checks)
