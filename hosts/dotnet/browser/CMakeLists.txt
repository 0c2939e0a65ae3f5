# Built only under emscripten. Leaves the package Blockpipe.Browser in nuget/, which is a local feed.

set(content "${CMAKE_CURRENT_BINARY_DIR}/content")
set(folder "${content}/tools")
include(../Rewriter.cmake)
if(NOT has_rewriter)
  message(STATUS "Leaving out the NuGet package: it needs the .NET SDK and Mono.Cecil")
  return()
endif()

blockpipe_sources(sources *.c ../common/*.c)
add_executable(dotnet_provider ${sources})
blockpipe_own_code(dotnet_provider)
target_link_libraries(dotnet_provider PRIVATE blockpipe_provider blockpipe_base)
set_target_properties(dotnet_provider PROPERTIES OUTPUT_NAME provider
                      RUNTIME_OUTPUT_DIRECTORY "${content}/page")
# The undefined symbols are those of the import module "blockpipe", which emscripten does not know.
target_link_options(dotnet_provider PRIVATE --no-entry -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=web
                    -sUSE_ES6_IMPORT_META=0 -sWASM_BIGINT -sALLOW_MEMORY_GROWTH -sFILESYSTEM=0
                    -sEXPORTED_FUNCTIONS=_malloc,_free -sERROR_ON_UNDEFINED_SYMBOLS=0
                    -sWARN_ON_UNDEFINED_SYMBOLS=0)

# The scripts that the npm package also has come to lie beside this one's.
set(shared ipc links memory page_client page_link platform websocket_link)
list(TRANSFORM shared REPLACE ".+" "${PROJECT_SOURCE_DIR}/hosts/browser/package/\\0.js")
blockpipe_sources(scripts script/*.js)
foreach(script ${scripts} ${shared})
  cmake_path(GET script FILENAME name)
  file(READ "${script}" text)
  string(REPLACE "../../../browser/package/" "./" text "${text}")
  file(WRITE "${content}/page/${name}" "${text}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts} ${shared})

configure_file(Blockpipe.Browser.targets "${content}/build/Blockpipe.Browser.targets" COPYONLY)
configure_file(Blockpipe.Browser.nuspec.in "${content}/Blockpipe.Browser.nuspec" @ONLY)
configure_file("${PROJECT_SOURCE_DIR}/docs/blazor.md" "${content}/README.md" COPYONLY)
file(READ "${PROJECT_SOURCE_DIR}/LICENSE" own_notice)
file(READ "${BLOCKPIPE_PROTOBUF_C_SOURCE_DIR}/LICENSE" protobuf_c_notice)
file(WRITE "${content}/notices.txt" "${own_notice}\nMono.Cecil, by Jb Evain and Novell, Inc., is "
     "under the same terms.\n\nprotobuf-c:\n\n${protobuf_c_notice}")

set(package "${PROJECT_BINARY_DIR}/nuget/Blockpipe.Browser.${blockpipe_VERSION}.nupkg")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/nuget")
add_custom_command(
  OUTPUT "${package}"
  COMMAND "${CMAKE_COMMAND}" -E tar cf "${package}" --format=zip Blockpipe.Browser.nuspec README.md
          notices.txt build page tools
  WORKING_DIRECTORY "${content}"
  DEPENDS dotnet_provider "${folder}/rewriter.dll" ${scripts} ${shared} "${content}/README.md"
          "${content}/build/Blockpipe.Browser.targets"
  VERBATIM)
add_custom_target(nuget_package ALL DEPENDS "${package}")
