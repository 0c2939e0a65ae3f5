# Built only under emscripten. Leaves the npm package in package/ and the demo page in demo/.

set(exports malloc free luaL_loadbufferx lua_checkstack lua_createtable lua_gettop lua_isinteger
    lua_next lua_pushboolean lua_pushinteger lua_pushlstring lua_pushnil lua_pushnumber lua_rawget
    lua_rawlen lua_rawset lua_settop lua_toboolean lua_tointegerx lua_tolstring lua_tonumberx
    lua_type)
list(TRANSFORM exports PREPEND _)
list(JOIN exports , exports)

# Makes FOLDER/native.js, an ES module, and its native.wasm from a Lua library and a source file.
function(add_lua_module target folder lua source)
  add_executable(${target} calls.c "${source}")
  blockpipe_own_code(${target})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE ${lua})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME native
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  # Lua's 200 nested C calls need more stack than the default. The undefined symbols are those of
  # the import module "blockpipe", which emscripten does not know.
  target_link_options(${target} PRIVATE --no-entry -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=web
                      -sUSE_ES6_IMPORT_META=0 -sWASM_BIGINT -sALLOW_MEMORY_GROWTH -sTOTAL_STACK=2MB
                      -sEXPORTED_FUNCTIONS=${exports} -sEXPORTED_RUNTIME_METHODS=FS
                      -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0)
endfunction()

add_lua_module(browser_package package blockpipe_lua runtime.c)

blockpipe_add_plain_lua(plain_lua)
add_lua_module(browser_baseline baseline plain_lua "${PROJECT_SOURCE_DIR}/bench/browser/baseline.c")
set_target_properties(plain_lua browser_baseline PROPERTIES EXCLUDE_FROM_ALL ON)

file(GLOB files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS package/* demo/*)
foreach(file ${files})
  configure_file(${file} "${PROJECT_BINARY_DIR}/${file}" COPYONLY)
endforeach()
configure_file(package.json.in "${PROJECT_BINARY_DIR}/package/package.json" @ONLY)
configure_file("${PROJECT_SOURCE_DIR}/docs/browser.md" "${PROJECT_BINARY_DIR}/package/README.md"
               COPYONLY)
configure_file("${PROJECT_SOURCE_DIR}/LICENSE" "${PROJECT_BINARY_DIR}/package/LICENSE" COPYONLY)

# Lua's licence asks that its notice goes wherever its code does.
blockpipe_find_lua_source(lua_source)
file(READ "${lua_source}/lua.h" header)
string(FIND "${header}" "/***" notice_start REVERSE)
string(SUBSTRING "${header}" ${notice_start} -1 lua_notice)
string(REPLACE "#endif" "" lua_notice "${lua_notice}")
file(READ "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}/LICENSE" protobuf_c_notice)
file(WRITE "${PROJECT_BINARY_DIR}/package/notices.txt"
     "Lua:\n\n${lua_notice}\nprotobuf-c:\n\n${protobuf_c_notice}")
