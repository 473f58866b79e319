# The job languages are a separate library, so that `htcgrid` can read them without gSOAP and its licence.
file(GLOB language_sources CONFIGURE_DEPENDS xml/*.cpp language/*.cpp)
add_library(htcgrid_languages STATIC ${language_sources})
set_source_files_properties(language/xml_grammar.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Its rules have common names.
target_link_libraries(htcgrid_languages PUBLIC libhtcgrid pugixml::pugixml PRIVATE Boost::headers)

add_library(htcgrid_soap STATIC ws/soap.cpp ws/client.cpp)
target_link_libraries(htcgrid_soap PUBLIC htcgrid_languages htcgrid_soap_bindings)

# What the grid protocols keep in the database, beside the task table.
file(GLOB store_sources CONFIGURE_DEPENDS store/*.cpp)
add_library(htcgrid_grid_store STATIC ${store_sources})
target_link_libraries(htcgrid_grid_store PUBLIC htcgrid_languages htcgrid_store PRIVATE OpenSSL::SSL)

file(GLOB common_sources CONFIGURE_DEPENDS protocol/*.cpp)
add_library(htcgrid_protocol_common STATIC ${common_sources})
target_link_libraries(htcgrid_protocol_common PUBLIC htcgrid_config htcgrid_grid_store PRIVATE OpenSSL::SSL)

file(GLOB ws_sources CONFIGURE_DEPENDS ws/*.cpp)
list(FILTER ws_sources EXCLUDE REGEX "/(soap|client)\\.cpp$")
add_library(htcgrid_ws_protocol STATIC ${ws_sources} $<TARGET_OBJECTS:htcgrid_soap_dispatch>)
target_link_libraries(htcgrid_ws_protocol PUBLIC htcgrid_soap htcgrid_protocol_common)

file(GLOB gram5_sources CONFIGURE_DEPENDS gram5/*.cpp)
add_library(htcgrid_gram5_protocol STATIC ${gram5_sources})
target_link_libraries(htcgrid_gram5_protocol PUBLIC htcgrid_protocol_common PRIVATE OpenSSL::SSL)

file(GLOB arc_sources CONFIGURE_DEPENDS arc/*.cpp)
add_library(htcgrid_arc_protocol STATIC ${arc_sources})
target_link_libraries(htcgrid_arc_protocol PUBLIC htcgrid_protocol_common PRIVATE nlohmann_json::nlohmann_json)

file(GLOB condor_sources CONFIGURE_DEPENDS condor/*.cpp)
list(FILTER condor_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_condor STATIC ${condor_sources})
target_link_libraries(htcgrid_condor PUBLIC htcgrid_config htcgrid_formats)

add_executable(htcgrid-gahp condor/main.cpp)
target_link_libraries(htcgrid-gahp PRIVATE htcgrid_condor)
install(TARGETS htcgrid-gahp COMPONENT client)

# A site copies these files into Globus's own directories.
install(DIRECTORY job_manager/ DESTINATION ${CMAKE_INSTALL_DATADIR}/htcgrid/job-manager COMPONENT server)
