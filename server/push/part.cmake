# Only the headers: http_client.c loads the library itself.
pkg_check_modules(CURL REQUIRED libcurl)
target_include_directories(blockpipe_server SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(blockpipe_server PUBLIC ${CMAKE_DL_LIBS})
