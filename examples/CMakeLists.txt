add_executable(tiny-vm tiny_vm.c)
blockpipe_own_code(tiny-vm)
target_link_libraries(tiny-vm PRIVATE blockpipe_provider)
set_target_properties(tiny-vm PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
