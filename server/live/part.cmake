file(RELATIVE_PATH libraries_from_program "${CMAKE_INSTALL_FULL_BINDIR}"
     "${CMAKE_INSTALL_FULL_LIBDIR}")
set_property(SOURCE live/environment.c APPEND PROPERTY COMPILE_DEFINITIONS
             "BLOCKPIPE_LIBRARIES_FROM_PROGRAM=\"${libraries_from_program}\"")
