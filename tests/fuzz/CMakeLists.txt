# targets/NAME.c becomes the program fuzz_NAME. Without libFuzzer it is only compiled, so that the
# ordinary build shows when a change leaves it behind.
add_library(fuzz_harness OBJECT harness.c)
target_link_libraries(fuzz_harness PUBLIC group txn)

file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  if(ROOKERY_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
endforeach()

# Tracing each comparison of the search for a misspelt name would take most of a run.
if(ROOKERY_SANITIZE MATCHES fuzzer)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/common/config/text.c TARGET_DIRECTORY config
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()
