cmake_minimum_required(VERSION 3.25)
project(rookery VERSION 0.1.0 LANGUAGES C)

option(ROOKERY_TESTS "Build the tests, which need Criterion and librdkafka" OFF)
option(ROOKERY_WERROR "Treat warnings as errors" OFF)
set(ROOKERY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wpointer-arith -Wundef -Wvla -Wwrite-strings -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
  $<$<BOOL:${ROOKERY_WERROR}>:-Werror>)
if(ROOKERY_SANITIZE)
  add_compile_options(-fsanitize=${ROOKERY_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=${ROOKERY_SANITIZE})
else()
  # The sanitizers check all this and more. scripts/lib/hardening.sh looks for it in the program.
  add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection
                      "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=3>")
  add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(module libevent_core libevent_extra libcrypto libssl libpcre2-8 jansson libisal zlib liblz4 libzstd snappy)
  pkg_check_modules(${module} REQUIRED IMPORTED_TARGET QUIET ${module})
endforeach()
find_library(ZOOKEEPER_LIBRARY zookeeper_st REQUIRED)

# Makes the library NAME from the C files in FOLDER. The other arguments are all that it may use.
function(rookery_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

rookery_library(base common/base Threads::Threads PkgConfig::libcrypto)
rookery_library(config common/config base)
rookery_library(protocol common/protocol base)
rookery_library(record common/record base PkgConfig::libisal PkgConfig::zlib PkgConfig::liblz4
                PkgConfig::libzstd PkgConfig::snappy)
rookery_library(auth common/auth base PkgConfig::libpcre2-8)
rookery_library(net common/net protocol auth config PkgConfig::libevent_core PkgConfig::libssl)
rookery_library(zk common/zk net config PkgConfig::jansson PkgConfig::zlib ${ZOOKEEPER_LIBRARY})

rookery_library(controller controller zk)

rookery_library(log broker/log record config)
rookery_library(metadata broker/metadata zk)
rookery_library(replica broker/replica log metadata)
rookery_library(steward broker/steward replica)
rookery_library(group broker/group steward)
rookery_library(txn broker/txn steward)
rookery_library(monitor broker/monitor group txn controller)
target_compile_definitions(monitor PRIVATE ROOKERY_VERSION="${PROJECT_VERSION}")
rookery_library(api broker/api monitor group txn controller)
rookery_library(http broker/http monitor PkgConfig::libevent_extra)
file(GLOB page_files CONFIGURE_DEPENDS broker/http/page/*)
set_source_files_properties(broker/http/assets.c PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_DEFINITIONS PAGE_FOLDER="${PROJECT_SOURCE_DIR}/broker/http/page")
rookery_library(preflight broker/preflight api)
rookery_library(server broker/server preflight http)

rookery_library(cli broker/cli server)
target_compile_definitions(cli PUBLIC ROOKERY_VERSION="${PROJECT_VERSION}")
add_executable(rookery broker/cli/main.c)
target_link_libraries(rookery PRIVATE cli)

if(ROOKERY_TESTS)
  add_subdirectory(tests)
endif()
if(ROOKERY_TESTS OR ROOKERY_SANITIZE MATCHES fuzzer)
  add_subdirectory(tests/fuzz)
endif()
add_subdirectory(tests/bench EXCLUDE_FROM_ALL)

include(deploy/packaging.cmake)
