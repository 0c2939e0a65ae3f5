# Builds ${folder}/rewriter.dll for .NET, and sets has_rewriter, if there is an SDK to build it with.

set(BLOCKPIPE_CECIL_DIR "${BLOCKPIPE_DEPS_DIR}/cecil" CACHE PATH
    "The folder with Mono.Cecil.dll, Mono.Cecil.Pdb.dll and Mono.Cecil.Mdb.dll, 0.11 or later")

find_program(BLOCKPIPE_DOTNET dotnet HINTS "${BLOCKPIPE_DEPS_DIR}/bin")
if(BLOCKPIPE_DOTNET)
  file(REAL_PATH "${BLOCKPIPE_DOTNET}" muxer)
  cmake_path(GET muxer PARENT_PATH dotnet_root)
  file(GLOB compilers "${dotnet_root}/sdk/*/Roslyn/bincore/csc.dll")
  file(GLOB frameworks "${dotnet_root}/packs/Microsoft.NETCore.App.Ref/*/ref/net*")
endif()
if(NOT compilers OR NOT frameworks OR NOT EXISTS "${BLOCKPIPE_CECIL_DIR}/Mono.Cecil.dll")
  return()
endif()

# The newest compiler, for the oldest runtime. MSBuild would take ten times as long.
list(SORT compilers COMPARE NATURAL ORDER DESCENDING)
list(SORT frameworks COMPARE NATURAL)
list(GET compilers 0 compiler)
list(GET frameworks 0 framework)
string(REGEX REPLACE ".*/net" "" framework_version "${framework}")

set(has_rewriter ON)
set(cecil Mono.Cecil.dll Mono.Cecil.Pdb.dll Mono.Cecil.Mdb.dll)
list(TRANSFORM cecil PREPEND "${BLOCKPIPE_CECIL_DIR}/")
set(references mscorlib.dll System.Collections.dll System.Console.dll System.Linq.dll
    System.Runtime.dll System.Text.Encoding.Extensions.dll)
list(TRANSFORM references PREPEND "${framework}/")
list(APPEND references ${cecil})
list(TRANSFORM references PREPEND "-r:")
blockpipe_sources(rewriter_sources "${CMAKE_CURRENT_LIST_DIR}/rewriter/*.cs")
configure_file("${CMAKE_CURRENT_LIST_DIR}/rewriter/rewriter.runtimeconfig.json.in"
               "${folder}/rewriter.runtimeconfig.json")
add_custom_command(
  OUTPUT "${folder}/rewriter.dll"
  COMMAND "${CMAKE_COMMAND}" -E copy ${cecil} "${folder}"
  COMMAND "${BLOCKPIPE_DOTNET}" "${compiler}" -nologo -optimize -deterministic
          "-warnaserror$<IF:$<BOOL:${BLOCKPIPE_WERROR}>,+,->" "-out:${folder}/rewriter.dll"
          ${references} ${rewriter_sources}
  DEPENDS ${rewriter_sources} ${cecil}
  VERBATIM)
