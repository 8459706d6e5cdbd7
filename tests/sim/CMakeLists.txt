file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sim ${sources})
target_link_libraries(sim PRIVATE controller group txn)
set_target_properties(sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
