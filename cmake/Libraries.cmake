# libblockpipe as others link it: the provider and the layers below it, in one library. The aliases
# are the names that the installed CMake package gives too.

set(objects "")
foreach(layer provider schema transport base)
  list(APPEND objects $<TARGET_OBJECTS:blockpipe_${layer}>)
endforeach()
set(system_libraries PkgConfig::PROTOBUF_C "${BLOCKPIPE_HTTP_PARSER}" Threads::Threads)

add_library(blockpipe_shared SHARED ${objects})
add_library(blockpipe_static STATIC ${objects})
add_library(blockpipe::provider ALIAS blockpipe_shared)
add_library(blockpipe::provider_static ALIAS blockpipe_static)
foreach(target blockpipe_shared blockpipe_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME blockpipe LINKER_LANGUAGE C)
  target_include_directories(${target} INTERFACE "${PROJECT_SOURCE_DIR}/provider/include")
  target_link_libraries(${target} PRIVATE ${system_libraries})
endforeach()

set_target_properties(blockpipe_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(blockpipe_shared PRIVATE LINKER:--gc-sections
                    "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/libblockpipe.map")
