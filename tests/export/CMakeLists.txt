add_library(test_exports STATIC made_trace.c readers.c)
blockpipe_own_code(test_exports)
target_link_libraries(test_exports PUBLIC blockpipe_server test_support)

blockpipe_add_suites(test_exports)
