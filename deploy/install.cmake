# Installs the files that the program prints, or that name the prefix. It runs while installing,
# since only then is the prefix known. packaging.cmake sets its variables.

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
foreach(dir bin_dir man_dir data_dir)
  get_filename_component(${dir} "${${dir}}" ABSOLUTE BASE_DIR "${prefix}")
endforeach()
if(prefix STREQUAL "/usr" OR prefix STREQUAL "/")
  set(settings_dir /etc/rookery)
else()
  set(settings_dir "${prefix}/etc/rookery")
endif()

# The permissions would otherwise follow the umask.
macro(install_file path destination)
  file(INSTALL "${path}" DESTINATION "${destination}"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endmacro()

file(MAKE_DIRECTORY "${scratch}")

execute_process(COMMAND "${program}" manual COMMAND gzip -9n
                OUTPUT_FILE "${scratch}/rookery.1.gz" COMMAND_ERROR_IS_FATAL ANY)
install_file("${scratch}/rookery.1.gz" "${man_dir}/man1")

execute_process(COMMAND "${program}" completion
                OUTPUT_FILE "${scratch}/rookery" COMMAND_ERROR_IS_FATAL ANY)
install_file("${scratch}/rookery" "${data_dir}/bash-completion/completions")

file(READ "${CMAKE_CURRENT_LIST_DIR}/rookery.service" unit)
string(REPLACE "/etc/rookery/" "${settings_dir}/" unit "${unit}")
string(REPLACE "=/usr/bin/rookery" "=${bin_dir}/rookery" unit "${unit}")
file(WRITE "${scratch}/rookery.service" "${unit}")
install_file("${scratch}/rookery.service" "${prefix}/lib/systemd/system")

if(EXISTS "$ENV{DESTDIR}${settings_dir}/server.properties")
  message(STATUS "Keeping: $ENV{DESTDIR}${settings_dir}/server.properties")
else()
  install_file("${CMAKE_CURRENT_LIST_DIR}/server.properties" "${settings_dir}")
endif()

# After `sudo cmake --install`, the builder could not write there again.
file(REMOVE_RECURSE "${scratch}")
