cmake_minimum_required(VERSION 3.22)
project(blockpipe VERSION 1.1.0 LANGUAGES C
        DESCRIPTION "Streaming profiles with exact block counts for interpreters")

option(BLOCKPIPE_TOOLS "Build the collector, the hosts and the example" ${PROJECT_IS_TOP_LEVEL})
option(BLOCKPIPE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(BLOCKPIPE_STATIC "Link the collector statically, so that it runs in any container" OFF)
option(BLOCKPIPE_WERROR "Treat warnings as errors" OFF)
set(BLOCKPIPE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(BLOCKPIPE_DEPS_DIR "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH
    "Where ./dev keeps the sources and peers that it fetched")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # -O2 is what distributions build interpreters with. Assertions stay on.
  set(CMAKE_C_FLAGS_RELEASE "-O2")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(GNUInstallDirs)
include(cmake/Helpers.cmake)
if(EMSCRIPTEN OR WASI)
  include(cmake/WebAssembly.cmake)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)

foreach(folder base schema transport provider)
  add_subdirectory(${folder})
endforeach()
include(cmake/Libraries.cmake)

if(SKBUILD) # a Python wheel
  add_subdirectory(server)
  add_subdirectory(hosts/python)
  include(cmake/Wheel.cmake)
  return()
endif()

if(BLOCKPIPE_TOOLS)
  set(hosts hosts/lua)
  if(NOT CMAKE_CROSSCOMPILING) # these are built with the interpreters of this machine
    list(APPEND hosts hosts/python hosts/dotnet hosts/mono)
  endif()
  foreach(folder server examples ${hosts})
    add_subdirectory(${folder})
  endforeach()
  if(BLOCKPIPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()
