add_library(profile_test_support STATIC drafts.c handmade.c expectations.c)
blockpipe_own_code(profile_test_support)
target_link_libraries(profile_test_support PUBLIC blockpipe_server test_support)

blockpipe_add_suites(profile_test_support)
if(BLOCKPIPE_SANITIZE)
  target_compile_definitions(profile.limits PRIVATE TEST_SANITIZED)
endif()
