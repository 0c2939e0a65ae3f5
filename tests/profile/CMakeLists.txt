add_library(profile_test_support STATIC drafts.c handmade.c expectations.c)
blockpipe_own_code(profile_test_support)
target_link_libraries(profile_test_support PUBLIC blockpipe_server test_support)

blockpipe_add_suites(profile_test_support)
target_compile_definitions(profile.limits PRIVATE $<$<BOOL:${BLOCKPIPE_SANITIZE}>:TEST_SANITIZED>)
