add_library(provider_rig STATIC lifetime.c rig.c tool.c)
blockpipe_own_code(provider_rig)
target_link_libraries(provider_rig PUBLIC blockpipe_provider blockpipe_server test_support
                      Threads::Threads)
blockpipe_add_suites(provider_rig)
add_dependencies(provider.example tiny-vm blockpipe_cli)
add_dependencies(provider.files tiny-vm)
add_dependencies(provider.children tiny-vm blockpipe_cli)
add_dependencies(provider.samples blockpipe_cli)
