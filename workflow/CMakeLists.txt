file(GLOB sources CONFIGURE_DEPENDS *.cpp batch/*.cpp campaign/*.cpp cluster/*.cpp condor/*.cpp coupled/*.cpp dag/*.cpp farm/*.cpp)
list(FILTER sources EXCLUDE REGEX "/workflow/reports\\.cpp$")
# The gateway checks a campaign's report, and needs nothing else of this folder.
add_library(htcgrid_reports STATIC reports.cpp)
target_link_libraries(htcgrid_reports PUBLIC libhtcgrid)

add_library(htcgrid_workflow STATIC ${sources})
target_link_libraries(htcgrid_workflow PUBLIC htcgrid_reports htcgrid_formats htcgrid_remote htcgrid_schemas PRIVATE htcgrid_config ZLIB::ZLIB)
target_include_directories(htcgrid_workflow SYSTEM PRIVATE ${LibArchive_INCLUDE_DIRS})
compile_by_folder(htcgrid_workflow)
file(GLOB scripts CONFIGURE_DEPENDS campaign/*.sh cluster/*.sh cluster/recipes/*.toml)
embed_files(htcgrid_workflow workflow/built_in.hpp workflow::built_in_files ${scripts})

file(GLOB node_sources CONFIGURE_DEPENDS node/*.cpp)
add_executable(htcgrid-node ${node_sources})
target_link_libraries(htcgrid-node PRIVATE htcgrid_workflow htcgrid_container)
install(TARGETS htcgrid-node COMPONENT launcher)
