# The job languages. They are apart so that `htcgrid` reads them without gSOAP, and so without its licence.
file(GLOB language_sources CONFIGURE_DEPENDS xml/*.cpp language/*.cpp)
add_library(htcgrid_languages STATIC ${language_sources})
target_link_libraries(htcgrid_languages PUBLIC libhtcgrid pugixml::pugixml PRIVATE Boost::headers)

add_library(htcgrid_soap STATIC ws/soap.cpp ws/client.cpp)
target_link_libraries(htcgrid_soap PUBLIC htcgrid_languages htcgrid_soap_bindings)

file(GLOB door_sources CONFIGURE_DEPENDS ws/*.cpp)
list(FILTER door_sources EXCLUDE REGEX "/(soap|client)\\.cpp$")
add_library(htcgrid_ws_door STATIC ${door_sources} $<TARGET_OBJECTS:htcgrid_soap_dispatch>)
target_link_libraries(htcgrid_ws_door PUBLIC htcgrid_soap htcgrid_config htcgrid_store)
