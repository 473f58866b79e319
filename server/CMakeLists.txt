file(GLOB identity_sources CONFIGURE_DEPENDS identity/*.cpp)
add_library(htcgrid_identity STATIC ${identity_sources})
target_link_libraries(htcgrid_identity PUBLIC htcgrid_config htcgrid_store
                      PRIVATE CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL)

add_executable(htcgrid-verify verify/main.cpp)
target_include_directories(htcgrid-verify SYSTEM PRIVATE ${SCITOKENS_HEADERS})
target_link_libraries(htcgrid-verify PRIVATE libhtcgrid ${SCITOKENS} PkgConfig::voms SQLite::SQLite3 OpenSSL::Crypto)
install(TARGETS htcgrid-verify COMPONENT server)

file(GLOB doctor_sources CONFIGURE_DEPENDS doctor/*.cpp)
add_library(htcgrid_server_doctor OBJECT ${doctor_sources})
target_link_libraries(htcgrid_server_doctor PUBLIC htcgrid_doctor htcgrid_controller htcgrid_identity htcgrid_ws_protocol
                                                   OpenSSL::SSL)

# What only the status page needs: the summaries of a job, and the tables of its drafts and load samples.
file(GLOB page_sources CONFIGURE_DEPENDS page/*.cpp store/*.cpp)
add_library(htcgrid_page_data STATIC ${page_sources})
set_source_files_properties(page/json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(htcgrid_page_data PUBLIC htcgrid_store PRIVATE Boost::headers nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/server/(doctor|identity|page|store|verify)/[^/]*$")
add_executable(htcgridd ${sources})
set_source_files_properties(http/http.cpp main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Slow enough alone.
target_link_libraries(htcgridd PRIVATE htcgrid_controller htcgrid_dispatcher htcgrid_ws_protocol htcgrid_gram5_protocol htcgrid_seg
                                       htcgrid_arc_protocol htcgrid_infoprovider htcgrid_page htcgrid_reports htcgrid_server_doctor Boost::headers
                                       htcgrid_page_data CLI11::CLI11 OpenSSL::SSL)
install(TARGETS htcgridd COMPONENT server)
