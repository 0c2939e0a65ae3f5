# Only the collector serves HTTP or runs on libuv, so the provider links neither.
set(collector_only uv_loop.c http_server.c http_guard.c websocket_listener.c)
list(TRANSFORM collector_only PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
blockpipe_sources(sources *.c)
list(REMOVE_ITEM sources ${collector_only})

# Debian has no pkg-config file for it.
find_library(BLOCKPIPE_HTTP_PARSER http_parser REQUIRED)

add_library(blockpipe_transport STATIC ${sources})
blockpipe_own_code(blockpipe_transport)
target_link_libraries(blockpipe_transport PUBLIC blockpipe_base Threads::Threads
                      "${BLOCKPIPE_HTTP_PARSER}")

if(BLOCKPIPE_TOOLS)
  pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
  add_library(blockpipe_uv_transport STATIC ${collector_only})
  blockpipe_own_code(blockpipe_uv_transport)
  target_link_libraries(blockpipe_uv_transport PUBLIC blockpipe_transport PkgConfig::LIBUV)
endif()
