# What a Python wheel holds besides the package: the `blockpipe` program, and every library that it
# or the extension needs, apart from the C library.

set_target_properties(blockpipe_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS blockpipe_cli DESTINATION blockpipe/bin COMPONENT python)
install(FILES hosts/python/blockpipe.pth DESTINATION . COMPONENT python)
target_compile_definitions(blockpipe_server PRIVATE LIVE_PYTHON_STARTUP="../startup")

# A wheel cannot hold links, so each library is copied under the name that it is asked for by. The
# extension needs none that the program does not.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:blockpipe_cli>"
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread)[.]" "^libc[.]musl")
  set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/blockpipe/lib")
  foreach(library ${libraries})
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" real)
    file(INSTALL "${real}" DESTINATION "${folder}" RENAME "${name}")
    # Their licences ask that the notice goes with each copy.
    execute_process(COMMAND dpkg-query -S "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" package "${owner}")
    if(EXISTS "/usr/share/doc/${package}/copyright")
      file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
      file(INSTALL "${notice}" DESTINATION "${folder}" RENAME "${name}.copyright")
    endif()
  endforeach()
]] COMPONENT python)
