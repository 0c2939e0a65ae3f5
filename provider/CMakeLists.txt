blockpipe_sources(sources *.c)
list(FILTER sources EXCLUDE REGEX "/platform_[a-z]+\\.c$")
add_library(blockpipe_provider STATIC ${sources} platform_posix.c)
blockpipe_own_code(blockpipe_provider)
target_include_directories(blockpipe_provider PUBLIC include)
target_link_libraries(blockpipe_provider PRIVATE blockpipe_schema blockpipe_transport
                      Threads::Threads)
