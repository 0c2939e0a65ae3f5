if(BLOCKPIPE_SANITIZE)
  add_compile_options(-fsanitize=${BLOCKPIPE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -O1)
  add_link_options(-fsanitize=${BLOCKPIPE_SANITIZE})
endif()

# Gives a target of our own sources the project's warnings and definitions.
function(blockpipe_own_code target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wstrict-prototypes
                         $<$<BOOL:${BLOCKPIPE_WERROR}>:-Werror>)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE
                             BLOCKPIPE_VERSION="${blockpipe_VERSION}")
endfunction()

# Lists the C files that match the patterns, which are relative to the calling folder.
function(blockpipe_sources variable)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Compiles a .proto of the calling folder into the target. It is included as "<folder>/NAME.pb-c.h".
function(blockpipe_add_proto target proto)
  find_program(BLOCKPIPE_PROTOC_C protoc-c REQUIRED)
  file(RELATIVE_PATH relative "${blockpipe_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/${proto}")
  string(REGEX REPLACE "\\.proto$" ".pb-c" stem "${blockpipe_BINARY_DIR}/generated/${relative}")
  file(MAKE_DIRECTORY "${blockpipe_BINARY_DIR}/generated")
  add_custom_command(
    OUTPUT "${stem}.c" "${stem}.h"
    COMMAND "${BLOCKPIPE_PROTOC_C}" "--c_out=${blockpipe_BINARY_DIR}/generated" "${relative}"
    WORKING_DIRECTORY "${blockpipe_SOURCE_DIR}"
    DEPENDS "${proto}"
    VERBATIM)
  target_sources(${target} PRIVATE "${stem}.c" "${stem}.h")
  target_include_directories(${target} SYSTEM PUBLIC "${blockpipe_BINARY_DIR}/generated")
endfunction()

# Compiles a file into the target as `const char SYMBOL[]`, with a final NUL.
function(blockpipe_embed_file target symbol file)
  cmake_path(ABSOLUTE_PATH file)
  set(source "${blockpipe_BINARY_DIR}/generated/${symbol}.c")
  set(script "${blockpipe_SOURCE_DIR}/cmake/EmbedFile.cmake")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${file}" "-DOUTPUT=${source}" "-DSYMBOL=${symbol}"
            -P "${script}"
    DEPENDS "${file}" "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")
endfunction()
