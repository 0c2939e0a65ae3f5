find_package(ZLIB REQUIRED)

# Everything but main() is a library, so that tests can link it. A subfolder's part.cmake
# adds what only that part needs.
blockpipe_sources(sources */*.c */*/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/(main\\.c$|commands/)")
add_library(blockpipe_server STATIC ${sources})
blockpipe_own_code(blockpipe_server)
target_link_libraries(blockpipe_server PUBLIC blockpipe_schema
                      blockpipe_uv_transport ZLIB::ZLIB m)

file(GLOB parts CONFIGURE_DEPENDS */part.cmake)
foreach(part ${parts})
  include("${part}")
endforeach()

blockpipe_sources(commands cli/commands/*.c)
add_executable(blockpipe_cli cli/main.c ${commands})
blockpipe_own_code(blockpipe_cli)
set_target_properties(blockpipe_cli PROPERTIES OUTPUT_NAME blockpipe)
target_link_libraries(blockpipe_cli PRIVATE blockpipe_server)
if(BLOCKPIPE_STATIC)
  target_link_options(blockpipe_cli PRIVATE -static LINKER:--gc-sections)
  set_property(SOURCE push/http_client.c APPEND PROPERTY COMPILE_DEFINITIONS BLOCKPIPE_STATIC)
endif()
