file(GLOB sources CONFIGURE_DEPENDS *.cpp batch/*.cpp condor/*.cpp coupled/*.cpp dag/*.cpp farm/*.cpp)
add_library(htcgrid_workflow STATIC ${sources})
target_link_libraries(htcgrid_workflow PUBLIC libhtcgrid htcgrid_schemas PRIVATE htcgrid_config ZLIB::ZLIB)
compile_by_folder(htcgrid_workflow)

file(GLOB node_sources CONFIGURE_DEPENDS node/*.cpp)
add_executable(htcgrid-node ${node_sources})
target_link_libraries(htcgrid-node PRIVATE late_curl htcgrid_workflow)
install(TARGETS htcgrid-node COMPONENT launcher)
