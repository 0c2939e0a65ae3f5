add_executable(bench-provider costs.c)
blockpipe_own_code(bench-provider)
target_link_libraries(bench-provider PRIVATE blockpipe_provider blockpipe_base)
add_dependencies(benchmarks bench-provider)
