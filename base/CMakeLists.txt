blockpipe_sources(sources *.c)
add_library(blockpipe_base STATIC ${sources})
blockpipe_own_code(blockpipe_base)
target_include_directories(blockpipe_base PUBLIC "${blockpipe_SOURCE_DIR}")
