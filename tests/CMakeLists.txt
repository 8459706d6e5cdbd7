pkg_check_modules(criterion REQUIRED IMPORTED_TARGET QUIET criterion)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET QUIET rdkafka)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_definitions(ROOKERY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Criterion's macros trip these.
add_compile_options(-Wno-conversion -Wno-sign-conversion -Wno-missing-prototypes
                    -Wno-format-nonliteral -Wno-format-zero-length -Wno-missing-field-initializers)

rookery_library(test_support support record net PkgConfig::jansson ${ZOOKEEPER_LIBRARY}
                PkgConfig::criterion PkgConfig::rdkafka)
set(ROOKERY_BINARY "" CACHE FILEPATH "A program from another build, for the cluster tests to run")
if(NOT ROOKERY_BINARY)
  set(ROOKERY_BINARY ${PROJECT_BINARY_DIR}/rookery)
  set(runs_own_binary TRUE)
endif()
target_compile_definitions(test_support PUBLIC ROOKERY_BINARY="${ROOKERY_BINARY}")

# tests/unit/NAME tests the library NAME, and becomes the program unit_NAME.
file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(area ${areas})
  file(GLOB sources CONFIGURE_DEPENDS unit/${area}/*.c)
  add_executable(unit_${area} ${sources})
  target_link_libraries(unit_${area} PRIVATE ${area} PkgConfig::criterion)
endforeach()

target_sources(unit_net PRIVATE support/certificates.c)

file(GLOB sources CONFIGURE_DEPENDS cluster/*.c)
add_executable(cluster_tests ${sources})
target_link_libraries(cluster_tests PRIVATE test_support)
target_compile_definitions(cluster_tests PRIVATE ROOKERY_VERSION="${PROJECT_VERSION}")
if(runs_own_binary)
  add_dependencies(cluster_tests rookery)
endif()

add_subdirectory(sim)
