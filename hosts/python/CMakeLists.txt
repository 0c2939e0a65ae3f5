# Builds the extension for each Python 3.12 or later that has headers, into one package.
if(SKBUILD)
  set(BLOCKPIPE_PYTHONS "${Python_EXECUTABLE}" CACHE STRING "")
endif()

set(BLOCKPIPE_PYTHONS "" CACHE STRING "The Pythons to build for; by default all that are found")

set(pythons ${BLOCKPIPE_PYTHONS})
if(NOT pythons)
  foreach(minor RANGE 15 12 -1)
    find_program(on_path python3.${minor} NO_CACHE)
    if(on_path)
      list(APPEND pythons "${on_path}")
    endif()
    unset(on_path)
  endforeach()
  file(GLOB fetched CONFIGURE_DEPENDS "${BLOCKPIPE_DEPS_DIR}/python3.*/bin/python3")
  list(REVERSE fetched)
  list(APPEND pythons ${fetched})
endif()

set(package_folder "lib/blockpipe/python/blockpipe")
set(package "${blockpipe_BINARY_DIR}/${package_folder}")
set(installed_package "${CMAKE_INSTALL_LIBDIR}/blockpipe/python/blockpipe")
if(SKBUILD)
  set(installed_package blockpipe)
endif()
blockpipe_sources(sources src/*.c)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/blockpipe"
     blockpipe/*.py blockpipe/*.pyi blockpipe/*.typed)
add_custom_target(blockpipe_python ALL)

# A program that cannot cache them would compile these at every start, in its own heap. pip does the
# same for the wheel. A cache that goes by the source's hash holds wherever it is installed.
function(add_bytecode python minor)
  set(caches "")
  foreach(folder "" startup/)
    set(names __init__ _hooks)
    if(folder)
      set(names blockpipe_startup sitecustomize)
    endif()
    foreach(name ${names})
      set(source "${package}/${folder}${name}.py")
      set(cache "${package}/${folder}__pycache__/${name}.cpython-3${minor}.pyc")
      list(APPEND sources_to_compile "${source}")
      list(APPEND caches "${cache}")
      install(FILES "${cache}" DESTINATION "${installed_package}/${folder}__pycache__"
              COMPONENT python)
    endforeach()
  endforeach()
  add_custom_command(
    OUTPUT ${caches} DEPENDS ${sources_to_compile}
    COMMAND "${python}" -I -m compileall -q -f --invalidation-mode checked-hash -s "${package}"
            ${sources_to_compile})
  add_custom_target(blockpipe_bytecode3.${minor} DEPENDS ${caches})
  add_dependencies(blockpipe_python blockpipe_bytecode3.${minor})
endfunction()

function(add_extension python)
  execute_process(
    COMMAND "${python}" -I -c "import sys, sysconfig as c
assert sys.version_info >= (3, 12) and not c.get_config_var('Py_GIL_DISABLED')
print(sys.version_info[1], c.get_path('include'), c.get_config_var('EXT_SUFFIX'), sep=';', end='')"
    OUTPUT_VARIABLE facts RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    return()
  endif()
  list(POP_FRONT facts minor include suffix)
  set(target blockpipe_python3.${minor})
  if(TARGET ${target} OR NOT EXISTS "${include}/Python.h")
    return()
  endif()
  add_library(${target} MODULE ${sources})
  blockpipe_own_code(${target})
  target_include_directories(${target} SYSTEM PRIVATE "${include}")
  # As Python builds extensions: its headers assert in every accessor.
  if(NOT BLOCKPIPE_SANITIZE)
    target_compile_definitions(${target} PRIVATE NDEBUG)
  endif()
  target_link_libraries(${target} PRIVATE blockpipe_provider blockpipe_base Threads::Threads m)
  # A program may embed another copy of the provider.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX "${suffix}"
                        LIBRARY_OUTPUT_DIRECTORY "${package}")
  # Its work on each code object is spread over many small files.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT BLOCKPIPE_SANITIZE)
    target_compile_options(${target} PRIVATE -flto=auto)
    target_link_options(${target} PRIVATE -flto=auto)
  endif()
  if(SKBUILD)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  else()
    add_bytecode("${python}" ${minor})
  endif()
  add_dependencies(blockpipe_python ${target})
  install(TARGETS ${target} DESTINATION "${installed_package}" COMPONENT python)
  set(built_pythons "${built_pythons} '${python}'" PARENT_SCOPE)
  if(NOT default_python)
    set(default_python "${python}" PARENT_SCOPE)
  endif()
endfunction()

foreach(python ${pythons})
  add_extension("${python}")
endforeach()
if(NOT default_python)
  set(reason "it needs Python 3.12 or later, with headers and with the GIL")
  if(BLOCKPIPE_PYTHONS)
    message(FATAL_ERROR "Cannot build the Python host for ${BLOCKPIPE_PYTHONS}: ${reason}")
  endif()
  message(STATUS "Leaving out the Python host: ${reason}")
  return()
endif()

foreach(file ${files})
  configure_file(blockpipe/${file} "${package}/${file}" COPYONLY)
endforeach()
install(DIRECTORY blockpipe/ DESTINATION "${installed_package}" COMPONENT python
        PATTERN __pycache__ EXCLUDE)

set(package_from_bin "../${package_folder}")
configure_file(blockpipe-python.in "${blockpipe_BINARY_DIR}/bin/blockpipe-python" @ONLY)
if(NOT SKBUILD)
  file(RELATIVE_PATH package_from_bin "${CMAKE_INSTALL_FULL_BINDIR}"
       "${CMAKE_INSTALL_FULL_LIBDIR}/blockpipe/python/blockpipe")
  configure_file(blockpipe-python.in installed/blockpipe-python @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/installed/blockpipe-python" TYPE BIN
          COMPONENT python)
endif()
