# Debian has no pkg-config file for either.
find_library(BLOCKPIPE_WSLAY wslay REQUIRED)
find_library(BLOCKPIPE_HTTP_PARSER http_parser REQUIRED)
target_link_libraries(blockpipe_transport PUBLIC "${BLOCKPIPE_WSLAY}" "${BLOCKPIPE_HTTP_PARSER}")
