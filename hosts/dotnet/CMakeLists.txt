# What the hosts of .NET share, and blockpipe-dotnet. The browser's part is built under emscripten.

blockpipe_sources(sources common/*.c launcher/*.c)
add_library(blockpipe_launcher STATIC EXCLUDE_FROM_ALL ${sources})
blockpipe_own_code(blockpipe_launcher)
target_link_libraries(blockpipe_launcher PUBLIC blockpipe_provider blockpipe_base Threads::Threads)

set(folder "${blockpipe_BINARY_DIR}/lib/blockpipe/dotnet")
include(Rewriter.cmake)
if(NOT has_rewriter)
  message(STATUS "Leaving out blockpipe-dotnet: it needs the .NET SDK and Mono.Cecil")
  return()
endif()

blockpipe_sources(sources coreclr/*.c)
add_executable(blockpipe-dotnet ${sources} "${folder}/rewriter.dll")
blockpipe_own_code(blockpipe-dotnet)
target_link_libraries(blockpipe-dotnet PRIVATE blockpipe_launcher ${CMAKE_DL_LIBS})
# A thread skips the top of its stack, whose pages this would touch one by one.
set_source_files_properties(coreclr/threads.c PROPERTIES COMPILE_OPTIONS -fno-stack-clash-protection)
set_target_properties(blockpipe-dotnet PROPERTIES ENABLE_EXPORTS ON)

# The program looks for the rewriter in ../lib/blockpipe/dotnet, whatever the system's libdir is.
install(TARGETS blockpipe-dotnet COMPONENT dotnet)
install(DIRECTORY "${folder}" DESTINATION "${CMAKE_INSTALL_BINDIR}/../lib/blockpipe"
        COMPONENT dotnet)
