# Each file of the page becomes web_page_NAME_SUFFIX; assets.c lists them.
file(GLOB page_files CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/page/*")
foreach(page_file ${page_files})
  cmake_path(GET page_file FILENAME page_name)
  string(MAKE_C_IDENTIFIER "web_page_${page_name}" page_symbol)
  blockpipe_embed_file(blockpipe_server ${page_symbol} "${page_file}")
endforeach()
