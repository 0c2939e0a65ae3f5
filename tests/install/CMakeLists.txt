blockpipe_add_suites()

# The suite builds this against an installation. Compiling it here too lets the linters see it.
if(TARGET blockpipe_lua)
  add_library(install_consumer OBJECT consumer/with_lua.c)
  blockpipe_own_code(install_consumer)
  target_link_libraries(install_consumer PRIVATE blockpipe_lua)
endif()
