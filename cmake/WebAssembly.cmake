# What takes the place of the system's libraries, and of the sockets, under emscripten and WASI.

set(BLOCKPIPE_PROTOBUF_C_SOURCE_DIR "${BLOCKPIPE_DEPS_DIR}/protobuf-c" CACHE PATH
    "The source tree of the protobuf-c release that protoc-c belongs to")
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

add_library(protobuf_c STATIC "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}/protobuf-c/protobuf-c.c")
target_include_directories(protobuf_c SYSTEM PUBLIC "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}")
add_library(PkgConfig::PROTOBUF_C ALIAS protobuf_c)

if(WASI)
  set(streams no_stream.c)
  set(hosts hosts/wasi examples)
  add_compile_definitions(ESHUTDOWN=EPIPE)
  set(CMAKE_EXECUTABLE_SUFFIX .wasm)
else()
  set(streams page_stream.c)
  set(hosts hosts/browser hosts/dotnet/browser)
endif()

add_library(blockpipe_transport STATIC transport/wasm/${streams})
blockpipe_own_code(blockpipe_transport)
target_link_libraries(blockpipe_transport PUBLIC blockpipe_base)

foreach(folder base schema provider hosts/lua ${hosts})
  add_subdirectory(${folder})
endforeach()

if(WASI)
  return()
endif()

# A page always downloads these, and seldom runs them.
foreach(target protobuf_c blockpipe_base blockpipe_schema blockpipe_transport blockpipe_provider)
  target_compile_options(${target} PRIVATE -Oz -flto)
  target_compile_definitions(${target} PRIVATE NDEBUG)
endforeach()

# The same goes for Lua's naming and block analysis, but not for what wraps the interpreter.
blockpipe_sources(cold hosts/lua/common/*.c)
set_source_files_properties(${cold} TARGET_DIRECTORY blockpipe_lua_host
                            PROPERTIES COMPILE_OPTIONS "-Oz;-flto")
