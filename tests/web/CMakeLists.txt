find_package(ZLIB REQUIRED)
add_library(web_test_support STATIC client.c pprof_reader.c pyroscope_mock.c)
blockpipe_own_code(web_test_support)
target_link_libraries(web_test_support PUBLIC test_support ZLIB::ZLIB Threads::Threads)

blockpipe_add_suites(web_test_support live_test_support profile_test_support test_exports)
