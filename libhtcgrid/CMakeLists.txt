# libhtcgrid is what is installed: the model and the API client. A program takes from the archive only
# what it uses, so the launcher does not load libcurl.
file(GLOB core_sources CONFIGURE_DEPENDS base/*.cpp model/*.cpp json/*.cpp auth/*.cpp client/*.cpp)
add_library(libhtcgrid STATIC ${core_sources})
add_library(htcgrid::htcgrid ALIAS libhtcgrid)
set_target_properties(libhtcgrid PROPERTIES OUTPUT_NAME htcgrid EXPORT_NAME htcgrid)
target_compile_features(libhtcgrid PUBLIC cxx_std_20)
target_include_directories(libhtcgrid PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(libhtcgrid PUBLIC fmt::fmt Threads::Threads
                      PRIVATE CURL::libcurl Iconv::Iconv OpenSSL::SSL $<BUILD_INTERFACE:Boost::headers>
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Boost 1.81 has the code of Boost.URL in a header, and later versions have it in a library.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.82)
    find_package(Boost CONFIG REQUIRED COMPONENTS url)
    target_link_libraries(libhtcgrid PRIVATE $<BUILD_INTERFACE:Boost::url> $<INSTALL_INTERFACE:boost_url>)
    set(boost_url_option -lboost_url)
endif()

compile_by_folder(libhtcgrid)
set_source_files_properties(json/json.cpp json/admin.cpp model/spec_codec.cpp base/url.cpp base/network.cpp
                            client/grid_peer.cpp client/local_http.cpp client/own_job.cpp client/delegation.cpp
                            auth/peer_chain.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/program.cpp PROPERTIES COMPILE_DEFINITIONS HTCGRID_VERSION="${PROJECT_VERSION}")

# Settings, tickets and the log, for services and launchers.
file(GLOB config_sources CONFIGURE_DEPENDS config/*.cpp)
add_library(htcgrid_config STATIC ${config_sources})
target_link_libraries(htcgrid_config PUBLIC libhtcgrid PRIVATE spdlog::spdlog tomlplusplus::tomlplusplus)
set_source_files_properties(config/toml_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # htcgrid needs no spdlog.

# Fetching container images, for launchers and for the wrapper of workflows.
add_library(htcgrid_container STATIC container/runtime.cpp)
target_link_libraries(htcgrid_container PUBLIC libhtcgrid)

# The task table. Only services link this, since only they hold database credentials.
file(GLOB store_sources CONFIGURE_DEPENDS db/*.cpp store/*.cpp upgrade/*.cpp)
add_library(htcgrid_store STATIC ${store_sources})
target_link_libraries(htcgrid_store PUBLIC libhtcgrid htcgrid_schemas
                      PRIVATE htcgrid_config htcgrid_container OpenSSL::SSL PostgreSQL::PostgreSQL)

# Running commands at a remote site, for the controller and for workflows.
file(GLOB remote_sources CONFIGURE_DEPENDS remote/*.cpp)
add_library(htcgrid_remote STATIC ${remote_sources})
target_link_libraries(htcgrid_remote PUBLIC libhtcgrid)

# Other programs' syntax that several front ends read.
file(GLOB format_sources CONFIGURE_DEPENDS formats/*.cpp)
add_library(htcgrid_formats STATIC ${format_sources})
target_link_libraries(htcgrid_formats PUBLIC libhtcgrid)

# What `htcgrid doctor` and `htcgridd doctor` share.
file(GLOB doctor_sources CONFIGURE_DEPENDS doctor/*.cpp)
add_library(htcgrid_doctor STATIC ${doctor_sources})
target_link_libraries(htcgrid_doctor PUBLIC libhtcgrid PRIVATE OpenSSL::Crypto)

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/htcgrid)
write_basic_package_version_file(htcgridConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS libhtcgrid EXPORT htcgridTargets COMPONENT dev)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT dev)
install(EXPORT htcgridTargets NAMESPACE htcgrid:: DESTINATION ${package_directory} COMPONENT dev)
install(FILES htcgridConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/htcgridConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT dev)

# It finds the prefix from its own place, so that the tree can be moved.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(htcgrid.pc.in htcgrid.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/htcgrid.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT dev)
