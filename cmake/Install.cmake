# What `cmake --install` puts in place. The Mono and Python hosts add components of their own.

include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
set(staging "${PROJECT_BINARY_DIR}/installed")
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/blockpipe")

# The prefix is found from where the file lies, so that an installation can be moved.
function(install_pkg_config name)
  file(RELATIVE_PATH prefix_from_here "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
       "${CMAKE_INSTALL_PREFIX}")
  string(REGEX REPLACE "/$" "" prefix_from_here "${prefix_from_here}")
  configure_file(cmake/${name}.pc.in "${staging}/${name}.pc" @ONLY)
  install(FILES "${staging}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# Installs what `blockpipe FLAG` prints.
function(install_printed flag file folder)
  add_custom_command(
    OUTPUT "${staging}/${file}"
    COMMAND sh -c [["$0" "$1" >"$2"]] $<TARGET_FILE:blockpipe_cli> ${flag} "${staging}/${file}"
    DEPENDS blockpipe_cli
    VERBATIM)
  add_custom_target(printed${flag} ALL DEPENDS "${staging}/${file}")
  install(FILES "${staging}/${file}" DESTINATION "${folder}")
endfunction()

install(TARGETS blockpipe_shared blockpipe_static)
install(DIRECTORY provider/include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install_pkg_config(blockpipe)

configure_package_config_file(cmake/blockpipe-config.cmake.in "${staging}/blockpipe-config.cmake"
                              INSTALL_DESTINATION "${package_folder}"
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file("${staging}/blockpipe-config-version.cmake"
                                 COMPATIBILITY SameMajorVersion)
install(FILES "${staging}/blockpipe-config.cmake" "${staging}/blockpipe-config-version.cmake"
        DESTINATION "${package_folder}")

if(BLOCKPIPE_TOOLS)
  install(TARGETS blockpipe_cli)
  if(NOT CMAKE_CROSSCOMPILING)
    install_printed(--manual-page blockpipe.1 "${CMAKE_INSTALL_MANDIR}/man1")
    install_printed(--bash-completion blockpipe "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
    install_printed(--fish-completion blockpipe.fish "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
  endif()
endif()

if(TARGET blockpipe-lua)
  blockpipe_find_lua_source(lua_source)
  set(lua_headers lua.h luaconf.h lauxlib.h lualib.h)
  list(TRANSFORM lua_headers PREPEND "${lua_source}/")
  install(TARGETS blockpipe-lua blockpipe_lua blockpipe_lua_shared)
  install(DIRECTORY hosts/lua/include/ TYPE INCLUDE)
  install(FILES ${lua_headers} "${PROJECT_BINARY_DIR}/generated/lua/lua5.4-deb-multiarch.h"
          DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/blockpipe-lua")
  install(FILES "${lua_source}/lua.hpp" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/blockpipe-lua"
          OPTIONAL)
  install_pkg_config(blockpipe-lua)
endif()
