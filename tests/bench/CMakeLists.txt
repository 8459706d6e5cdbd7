file(GLOB load_sources CONFIGURE_DEPENDS load/*.c)
add_executable(bench_load ${load_sources})
target_link_libraries(bench_load PRIVATE net record)

file(GLOB floor_sources CONFIGURE_DEPENDS floor/*.c)
add_executable(bench_floor ${floor_sources})
target_link_libraries(bench_floor PRIVATE protocol record)
