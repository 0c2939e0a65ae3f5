# Built only for wasm32-wasi: bin/blockpipe-lua.wasm, and what Lua needs that wasi-libc lacks.

add_library(blockpipe_wasi_support STATIC missing.c setjmp.c)
blockpipe_own_code(blockpipe_wasi_support)
target_include_directories(blockpipe_wasi_support SYSTEM PUBLIC include)
target_compile_definitions(blockpipe_wasi_support PUBLIC _WASI_EMULATED_SIGNAL
                           _WASI_EMULATED_PROCESS_CLOCKS)
target_compile_options(blockpipe_wasi_support PUBLIC -mexception-handling
                       "SHELL:-mllvm -wasm-enable-sjlj" "SHELL:-include missing.h")
target_link_libraries(blockpipe_wasi_support PUBLIC wasi-emulated-signal
                      wasi-emulated-process-clocks)

blockpipe_find_lua_source(lua_source)
if(NOT lua_source)
  return()
endif()
target_link_libraries(blockpipe_lua_core PUBLIC blockpipe_wasi_support)
add_executable(blockpipe-lua "${lua_source}/lua.c")
target_link_libraries(blockpipe-lua PRIVATE blockpipe_lua)
# Lua's 200 nested C calls need more stack than the default. With the stack first, an overflow traps.
target_link_options(blockpipe-lua PRIVATE "LINKER:-z,stack-size=2097152,--stack-first")
