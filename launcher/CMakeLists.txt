file(GLOB wire_sources CONFIGURE_DEPENDS wire/*.cpp)
add_library(htcgrid_wire STATIC ${wire_sources})
target_link_libraries(htcgrid_wire PUBLIC htcgrid_config htcgrid_schemas PRIVATE Boost::headers OpenSSL::SSL)

file(GLOB dispatcher_sources CONFIGURE_DEPENDS dispatcher/*.cpp)
add_library(htcgrid_dispatcher STATIC ${dispatcher_sources})
target_link_libraries(htcgrid_dispatcher PUBLIC htcgrid_wire htcgrid_store PRIVATE OpenSSL::Crypto)

file(GLOB node_sources CONFIGURE_DEPENDS node/*.cpp shepherd/*.cpp)
list(FILTER node_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_node STATIC ${node_sources})
target_link_libraries(htcgrid_node PUBLIC htcgrid_wire)

add_executable(htcgrid-launcher node/main.cpp)
target_link_libraries(htcgrid-launcher PRIVATE htcgrid_node CLI11::CLI11)
install(TARGETS htcgrid-launcher)

file(GLOB stager_sources CONFIGURE_DEPENDS stager/*.cpp)
add_executable(htcgrid-stage ${stager_sources})
target_link_libraries(htcgrid-stage PRIVATE libhtcgrid OpenSSL::SSL)
install(TARGETS htcgrid-stage)
