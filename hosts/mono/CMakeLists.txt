pkg_check_modules(MONO QUIET IMPORTED_TARGET monosgen-2>=6.8)
find_program(BLOCKPIPE_MCS mcs)
if(NOT MONO_FOUND OR NOT BLOCKPIPE_MCS OR NOT EXISTS "${BLOCKPIPE_CECIL_DIR}/Mono.Cecil.dll")
  message(STATUS "Leaving out blockpipe-mono: it needs Mono's headers, mcs and Mono.Cecil")
  return()
endif()

set(rewriter_folder "${blockpipe_BINARY_DIR}/lib/blockpipe/mono")
set(cecil Mono.Cecil.dll Mono.Cecil.Pdb.dll Mono.Cecil.Mdb.dll)
list(TRANSFORM cecil PREPEND "${BLOCKPIPE_CECIL_DIR}/")
list(TRANSFORM cecil PREPEND "-r:" OUTPUT_VARIABLE references)
blockpipe_sources(rewriter_sources ../dotnet/rewriter/*.cs)
file(MAKE_DIRECTORY "${rewriter_folder}")
add_custom_command(
  OUTPUT "${rewriter_folder}/rewriter.exe"
  COMMAND "${CMAKE_COMMAND}" -E copy ${cecil} "${rewriter_folder}"
  COMMAND "${BLOCKPIPE_MCS}" -optimize -warn:4 "-warnaserror$<IF:$<BOOL:${BLOCKPIPE_WERROR}>,+,->"
          "-out:${rewriter_folder}/rewriter.exe" ${references} ${rewriter_sources}
  DEPENDS ${rewriter_sources} ${cecil}
  VERBATIM)

blockpipe_sources(sources *.c)
add_executable(blockpipe-mono ${sources} "${rewriter_folder}/rewriter.exe")
blockpipe_own_code(blockpipe-mono)
target_link_libraries(blockpipe-mono PRIVATE blockpipe_launcher PkgConfig::MONO)
set_target_properties(blockpipe-mono PROPERTIES ENABLE_EXPORTS ON)

# The program looks for the rewriter in ../lib/blockpipe/mono, whatever the system's libdir is.
install(TARGETS blockpipe-mono COMPONENT mono)
install(DIRECTORY "${rewriter_folder}" DESTINATION "${CMAKE_INSTALL_BINDIR}/../lib/blockpipe"
        COMPONENT mono)
