-- From the root of a checkout: luarocks --lua-version 5.3 make hosts/lua/blockpipe-1.1.0-1.rockspec
rockspec_format = "3.0"
package = "blockpipe"
version = "1.1.0-1"
source = { url = "file://." }
description = {
    summary = "Attach to a running Lua program for sampled stacks and exact call counts",
    license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.1, < 5.6" }
external_dependencies = {
    PROTOBUF_C = { header = "protobuf-c/protobuf-c.h" },
}
build = {
    type = "command",
    build_command = "cmake -S hosts/lua/stock -B build-rock -DCMAKE_BUILD_TYPE=Release"
        .. " -DBLOCKPIPE_LUA_INCLUDE_DIR='$(LUA_INCDIR)' && cmake --build build-rock",
    install = { lib = { blockpipe = "build-rock/lib/lua/blockpipe.so" } },
    copy_directories = {},
}
