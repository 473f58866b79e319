# What is installed beside the programs, and how CPack makes the Debian packages. scripts/package runs that.

# A man page is its program's --help, so it cannot drift.
function(install_man_page file component summary source)
    set(page ${PROJECT_BINARY_DIR}/man/${file})
    add_custom_command(
        OUTPUT ${page}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/make-page ${page} ${PROJECT_VERSION} ${summary} ${source}
        DEPENDS ${source} man/make-page man/common.awk man/help.awk man/settings.awk
        VERBATIM)
    target_sources(man_pages PRIVATE ${page})
    string(REGEX MATCH "[0-9]$" section ${file})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

add_custom_target(man_pages ALL)
install_man_page(htcgrid.1 client "run many small tasks, quickly, and lose none" $<TARGET_FILE:htcgrid>)
install_man_page(htcgrid-ws.1 client "submit and follow jobs over WS-GRAM" $<TARGET_FILE:htcgrid-ws>)
install_man_page(htcgrid-slurm.1 client "submit and list jobs with the commands of Slurm" $<TARGET_FILE:htcgrid-slurm>)
install_man_page(htcgrid-gahp.1 client "pass HTCondor's jobs to htcgrid" $<TARGET_FILE:htcgrid-gahp>)
install_man_page(htcgrid-info.1 client "publish a gateway's load" $<TARGET_FILE:htcgrid-info>)
install_man_page(htcgrid-launcher.1 launcher "run tasks on a node" $<TARGET_FILE:htcgrid-launcher>)
install_man_page(htcgrid-node.1 launcher "run a node of a workflow" $<TARGET_FILE:htcgrid-node>)
install_man_page(htcgrid-verify.1 server "check the signatures of grid credentials" $<TARGET_FILE:htcgrid-verify>)
install_man_page(htcgrid-stage.1 launcher "move the files of a job" $<TARGET_FILE:htcgrid-stage>)
install_man_page(htcgridd.8 server "the services of htcgrid" $<TARGET_FILE:htcgridd>)
install_man_page(htcgrid-seg.8 server "print the stream of job events" $<TARGET_FILE:htcgrid-seg>)
install_man_page(htcgrid.toml.5 server "the settings of htcgrid" ${CMAKE_CURRENT_SOURCE_DIR}/htcgrid.toml)
install(FILES man/htcgrid-launcher-static.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT launcher)
install(FILES man/htcgrid-switch.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT launcher)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES completion/htcgrid DESTINATION ${data}/bash-completion/completions COMPONENT client)
install(FILES completion/_htcgrid DESTINATION ${data}/zsh/site-functions COMPONENT client)
set(profile ${PROJECT_SOURCE_DIR}/examples/snakemake)
install(FILES ${profile}/config.yaml ${profile}/config.v8+.yaml DESTINATION ${data}/htcgrid/snakemake COMPONENT client)
install(PROGRAMS ${profile}/submit ${profile}/status ${profile}/cancel
        DESTINATION ${data}/htcgrid/snakemake COMPONENT client)
install(FILES htcgrid.toml DESTINATION ${data}/htcgrid COMPONENT server)
install(FILES prometheus/alerts.yml DESTINATION ${data}/htcgrid/prometheus COMPONENT server)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system COMPONENT server)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md copyright
        TYPE DOC COMPONENT client)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT client)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gateway that runs many small tasks on a cluster")
set(CPACK_PACKAGE_CONTACT "Local build <root@localhost>") # dpkg wants one. scripts/package heeds $DEBEMAIL.
set(CPACK_COMPONENTS_ALL client server launcher dev)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(same_release "(= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The htcgrid command, the clients for Python, WS-GRAM and HTCondor, and the manual.
Without htcgrid-server they need a gateway elsewhere.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_DEPENDS "libarchive13, libcurl4") # htcgrid loads them late, where dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_CLIENT_PACKAGE_SUGGESTS "htcgrid-server, bash-completion, globus-proxy-utils, openssh-client, python3, python3-cloudpickle")
file(GLOB CPACK_DEBIAN_CLIENT_PACKAGE_CONTROL_EXTRA debian/client/*)

set(CPACK_DEBIAN_SERVER_DESCRIPTION "The services, for one user with no set-up, or for a whole site.
Nothing is started until you enable it.")
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "htcgrid-client ${same_release}, htcgrid-launcher ${same_release}")
set(CPACK_DEBIAN_SERVER_PACKAGE_RECOMMENDS "postgresql (>= 15)") # A site's may be on another host.
file(GLOB CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA debian/server/*)

set(CPACK_DEBIAN_LAUNCHER_DESCRIPTION "What runs tasks on a compute node.")
set(CPACK_DEBIAN_LAUNCHER_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_LAUNCHER_PACKAGE_RECOMMENDS "htcgrid-client ${same_release}") # Batch scripts run its srun.
file(GLOB CPACK_DEBIAN_LAUNCHER_PACKAGE_CONTROL_EXTRA debian/launcher/*)

set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ client library, for CMake and pkg-config.")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libcurl4-openssl-dev, libfmt-dev, libssl-dev")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_SHLIBDEPS OFF)
include(CPack)
