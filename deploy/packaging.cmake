# What `cmake --install` installs, and the Debian package of the same files.

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(deploy ${CMAKE_CURRENT_LIST_DIR})

install(TARGETS rookery)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(DIRECTORY ${deploy} TYPE DOC PATTERN *.cmake EXCLUDE PATTERN debian EXCLUDE)
install(CODE "set(program [[$<TARGET_FILE:rookery>]])
              set(scratch [[${PROJECT_BINARY_DIR}/installing]])
              set(bin_dir [[${CMAKE_INSTALL_BINDIR}]])
              set(man_dir [[${CMAKE_INSTALL_MANDIR}]])
              set(data_dir [[${CMAKE_INSTALL_DATADIR}]])")
install(SCRIPT ${deploy}/install.cmake)

set(ROOKERY_PACKAGER "Rookery" CACHE STRING "The package's Maintainer field, as NAME <ADDRESS>")

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON) # So that install.cmake sees the true prefix.
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated message log that speaks Kafka's protocol")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Rookery is a partitioned, replicated message log for unmodified Apache Kafka
clients. It writes Kafka's files and keeps its cluster state in ZooKeeper.

The broker needs no Java. The recommended packages are for \"rookery dev\",
which runs a private ZooKeeper and brokers on one machine.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER ${ROOKERY_PACKAGER})
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS adduser)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libzookeeper-java, default-jre-headless | java-runtime-headless")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "kcat, zookeeperd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${deploy}/debian/conffiles ${deploy}/debian/postinst ${deploy}/debian/prerm
    ${deploy}/debian/postrm)
include(CPack)
