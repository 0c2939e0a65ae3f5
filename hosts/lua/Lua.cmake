# Builds Lua from its unmodified source, plain or with the profiler. Works under emscripten too.

set(BLOCKPIPE_LUA_SOURCE_DIR "${BLOCKPIPE_DEPS_DIR}/lua" CACHE PATH
    "A Lua 5.4 source tree to build blockpipe-lua from")

# Sets `variable` to the folder that holds lvm.c, or to nothing.
function(blockpipe_find_lua_source variable)
  set(${variable} "" PARENT_SCOPE)
  foreach(folder "${BLOCKPIPE_LUA_SOURCE_DIR}" "${BLOCKPIPE_LUA_SOURCE_DIR}/src")
    if(EXISTS "${folder}/lvm.c")
      set(${variable} "${folder}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# The names of the files that make up liblua.
function(blockpipe_lua_library_files variable)
  blockpipe_find_lua_source(source)
  file(GLOB files RELATIVE "${source}" "${source}/l*.c")
  list(REMOVE_ITEM files lua.c luac.c ltests.c)
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# The flags that every build of Lua shares, so that they can be compared.
function(blockpipe_lua_flags target)
  set(generated "${blockpipe_BINARY_DIR}/generated/lua")
  # Debian's luaconf.h takes the folder of C modules from this header.
  file(CONFIGURE OUTPUT "${generated}/lua5.4-deb-multiarch.h"
       CONTENT "#define DEB_HOST_MULTIARCH \"${CMAKE_LIBRARY_ARCHITECTURE}\"\n")
  target_include_directories(${target} SYSTEM PUBLIC "${generated}")
  target_compile_definitions(${target} PUBLIC LUA_COMPAT_5_3)
  if(NOT EMSCRIPTEN AND NOT WASI)
    target_compile_definitions(${target} PUBLIC LUA_USE_LINUX)
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_link_libraries(${target} PUBLIC m ${CMAKE_DL_LIBS})
  endif()
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET default)
endfunction()

# Adds a static library of plain Lua, which differs only in obeying BLOCKPIPE_LUA_SEED.
function(blockpipe_add_plain_lua target)
  set(host "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  blockpipe_find_lua_source(source)
  blockpipe_lua_library_files(files)
  list(TRANSFORM files PREPEND "${source}/")
  add_library(${target} STATIC ${files} "${host}/vm/seed.c")
  blockpipe_lua_flags(${target})
  target_include_directories(${target} SYSTEM PUBLIC "${source}")
  target_include_directories(${target} PRIVATE "${host}")
  target_compile_options(${target} PRIVATE "SHELL:-include ${host}/vm/seed.h")
  set_source_files_properties("${host}/vm/seed.c" PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
endfunction()

# Copies Lua's files into `folder`, but for ljumptab.h: a quoted include looks beside the source
# first, and lvm.c must find ours. Gives each file the flags that let the profiler in.
function(blockpipe_prepare_lua_files folder)
  set(host "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  blockpipe_find_lua_source(source)
  file(GLOB files RELATIVE "${source}" "${source}/l*.[ch]")
  list(REMOVE_ITEM files ljumptab.h)
  foreach(file ${files})
    configure_file("${source}/${file}" "${folder}/${file}" COPYONLY)
    file(STRINGS "${source}/${file}" is_core REGEX "^#define LUA_CORE")
    if(is_core)
      set_source_files_properties("${folder}/${file}" PROPERTIES
                                  COMPILE_OPTIONS "-include${host}/vm/extend.h")
    endif()
  endforeach()
  set_property(SOURCE "${folder}/lvm.c" APPEND PROPERTY
               COMPILE_OPTIONS "-include${host}/vm/dispatch.h" "-I${host}/vm")
  set_property(SOURCE "${folder}/lstate.c" "${folder}/ltablib.c" APPEND PROPERTY
               COMPILE_OPTIONS "-include${host}/vm/seed.h")

  # The functions that hosts/lua/vm wraps.
  set(lapi lua_load=bplua_original_load lua_callk=bplua_original_callk
           lua_pcallk=bplua_original_pcallk)
  set(ldo lua_resume=bplua_original_resume BPLUA_COMPILING_LDO)
  set(lfunc luaF_newproto=bplua_original_newproto luaF_freeproto=bplua_original_freeproto)
  set(lgc luaC_step=bplua_original_step luaC_fullgc=bplua_original_fullgc)
  set(linit luaL_openlibs=bplua_original_openlibs)
  set(loslib luaopen_os=bplua_original_open_os)
  set(lstate lua_resetthread=bplua_original_resetthread lua_closethread=bplua_original_closethread
             lua_close=bplua_original_close)
  set(lvm luaV_finishOp=bplua_original_finishOp LUA_USE_JUMPTABLE=1)
  foreach(name lapi ldo lfunc lgc linit loslib lstate lvm)
    set_source_files_properties("${folder}/${name}.c" PROPERTIES COMPILE_DEFINITIONS "${${name}}")
  endforeach()
endfunction()

# Adds `target`, a static library to link in place of liblua, on top of the target `provider`. It
# gives its users <lua.h> and <blockpipe/lua.h>. Its objects are ${target}_core and ${target}_host.
function(blockpipe_add_lua_host target provider)
  set(host "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_source")
  blockpipe_prepare_lua_files("${folder}")
  blockpipe_lua_library_files(files)
  list(TRANSFORM files PREPEND "${folder}/")
  add_library(${target}_core OBJECT ${files})
  blockpipe_lua_flags(${target}_core)
  target_include_directories(${target}_core SYSTEM PUBLIC "${folder}")
  target_include_directories(${target}_core PUBLIC "${host}/include" PRIVATE "${host}")
  target_link_libraries(${target}_core PUBLIC ${provider})

  blockpipe_sources(sources "${host}/common/*.c" "${host}/memory/*.c" "${host}/vm/*.c")
  if(NOT EMSCRIPTEN AND NOT WASI)
    blockpipe_sources(alarm_sources "${host}/alarm/*.c")
    list(APPEND sources ${alarm_sources})
  endif()
  add_library(${target}_host OBJECT ${sources})
  blockpipe_own_code(${target}_host)
  target_include_directories(${target}_host PRIVATE "${host}")
  target_link_libraries(${target}_host PRIVATE ${target}_core blockpipe_base)
  set_target_properties(${target}_host PROPERTIES C_VISIBILITY_PRESET default)
  # common/layout.h and Lua's headers are two views of the same memory.
  target_compile_options(${target}_host PRIVATE -fno-strict-aliasing
                         $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)

  add_library(${target} STATIC)
  target_link_libraries(${target} PUBLIC ${target}_core PRIVATE ${target}_host)
endfunction()
