pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

blockpipe_sources(support support/*.c)
add_library(test_support STATIC ${support})
blockpipe_own_code(test_support)
target_link_libraries(test_support PUBLIC blockpipe_base PkgConfig::CHECK PkgConfig::CJSON m)
target_compile_definitions(test_support PRIVATE TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           TEST_BUILD_DIR="${PROJECT_BINARY_DIR}"
                           TEST_DEPS_DIR="${BLOCKPIPE_DEPS_DIR}")

# Makes a suite of each test_NAME.c and peer_NAME.c in the calling folder, linked to the given
# libraries. A peer_ suite needs something that `./dev test --all` installs, and is labelled "peer".
function(blockpipe_add_suites)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  blockpipe_sources(suites test_*.c peer_*.c)
  foreach(source ${suites})
    cmake_path(GET source STEM stem)
    string(REGEX MATCH "^(test|peer)_(.*)" parts "${stem}")
    set(name "${folder}.${CMAKE_MATCH_2}")
    set(label "${CMAKE_MATCH_1}")
    add_executable(${name} "${source}")
    blockpipe_own_code(${name})
    target_link_libraries(${name} PRIVATE ${ARGN} test_support)
    if(BLOCKPIPE_SANITIZE)
      target_compile_definitions(${name} PRIVATE TEST_SANITIZED)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS ${label})
  endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
