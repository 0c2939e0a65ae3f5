# What takes the place of the system's libraries, and of the sockets, under emscripten.

set(BLOCKPIPE_PROTOBUF_C_SOURCE_DIR "${BLOCKPIPE_DEPS_DIR}/protobuf-c" CACHE PATH
    "The source tree of the protobuf-c release that protoc-c belongs to")
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

add_library(protobuf_c STATIC "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}/protobuf-c/protobuf-c.c")
target_include_directories(protobuf_c SYSTEM PUBLIC "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}")
add_library(PkgConfig::PROTOBUF_C ALIAS protobuf_c)

add_library(blockpipe_transport STATIC transport/wasm/page_stream.c)
blockpipe_own_code(blockpipe_transport)
target_link_libraries(blockpipe_transport PUBLIC blockpipe_base)

foreach(folder base schema provider hosts/lua hosts/browser)
  add_subdirectory(${folder})
endforeach()

# A page always downloads these, and seldom runs them.
foreach(target protobuf_c blockpipe_base blockpipe_schema blockpipe_transport blockpipe_provider)
  target_compile_options(${target} PRIVATE -Oz -flto)
  target_compile_definitions(${target} PRIVATE NDEBUG)
endforeach()

# The same goes for Lua's naming and block analysis, but not for what wraps the interpreter.
blockpipe_sources(cold hosts/lua/common/*.c)
set_source_files_properties(${cold} TARGET_DIRECTORY blockpipe_lua_host
                            PROPERTIES COMPILE_OPTIONS "-Oz;-flto")
