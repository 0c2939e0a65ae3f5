# What `blockpipe run` and `--inject` preload. It holds no Lua, and no provider.
add_library(blockpipe_inject SHARED interposed.c libraries.c restart.c start.c)
blockpipe_own_code(blockpipe_inject)
target_include_directories(blockpipe_inject PRIVATE ..)
target_compile_options(blockpipe_inject PRIVATE -fno-plt -fexceptions)
file(RELATIVE_PATH programs_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}"
     "${CMAKE_INSTALL_FULL_BINDIR}")
target_compile_definitions(blockpipe_inject PRIVATE
                           BPLUA_INSTALLED_PROGRAMS="${programs_from_libraries}"
                           BPLUA_OWN_LIBRARY="$<TARGET_SONAME_FILE_NAME:blockpipe_lua_shared>")
target_link_libraries(blockpipe_inject PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(blockpipe_inject PROPERTIES OUTPUT_NAME blockpipe-inject)
add_dependencies(blockpipe_inject blockpipe_lua_module blockpipe_lua_shared)
install(TARGETS blockpipe_inject COMPONENT core)
