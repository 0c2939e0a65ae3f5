blockpipe_sources(sources *.c)
add_library(blockpipe_transport STATIC ${sources})
blockpipe_own_code(blockpipe_transport)
target_link_libraries(blockpipe_transport PUBLIC blockpipe_base PkgConfig::LIBUV)

file(GLOB parts CONFIGURE_DEPENDS *.cmake)
foreach(part ${parts})
  include("${part}")
endforeach()
