# `cmake --install`, and the .tar.gz and .deb that `make package` makes of it.

include(GNUInstallDirs)
set(docs "${CMAKE_INSTALL_DOCDIR}")

install(TARGETS fleet-agent fleet-discovery fleet-fetch fleet-node fleetctl)
install(TARGETS example-game example-player DESTINATION lib/fleet-agent)
install(PROGRAMS deploy/machines-aws DESTINATION lib/fleet-agent)
install(DIRECTORY docs/man/ DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES deploy/fleet-discovery.service deploy/fleet-node.service DESTINATION lib/systemd/system)
install(FILES deploy/prometheus-rules.yml deploy/grafana-dashboard.json DESTINATION "${CMAKE_INSTALL_DATADIR}/fleet-agent")
install(FILES README.md CHANGELOG.md fleet-config.example.json DESTINATION "${docs}")
install(DIRECTORY docs DESTINATION "${docs}" PATTERN man EXCLUDE)
install(FILES LICENSE DESTINATION "${docs}" RENAME copyright)

# The notices of all that is linked in, from the packages that it came from.
install(FILES NOTICE.md DESTINATION "${docs}")
foreach(package libabsl-dev libboost1.81-dev libc6-dev libcli11-dev libfmt-dev libhiredis-dev libnghttp2-dev libprotozero-dev
                libre2-dev libspdlog-dev libsqlite3-dev libssl-dev libstdc++-12-dev libutf8proc-dev libyaml-cpp-dev
                libzstd-dev)
  file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
  install(FILES "${notice}" DESTINATION "${docs}/licenses" RENAME ${package})
endforeach()
foreach(package htm preact uplot)
  install(FILES "${FLEET_PAGE_MODULES}/${package}/LICENSE" DESTINATION "${docs}/licenses" RENAME ${package})
endforeach()
foreach(licence Apache-2.0 GPL-3 LGPL-2.1)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION "${docs}/licenses")
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The fleet-agent maintainers")
set(CPACK_PACKAGE_FILE_NAME "${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libcurl4, libarchive13, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "awscli, jq") # For machines-aws.
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA deploy/debian/*) # The maintainer scripts.
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "fleet-agent wraps a game server, fleet-discovery gets matches and players onto it,
fleet-node starts the servers of its deployments, and fleetctl is the command line for all three.")
include(CPack)
