file(GLOB sources CONFIGURE_DEPENDS *.cpp drivers/*.cpp)
add_library(htcgrid_controller STATIC ${sources})
target_link_libraries(htcgrid_controller PUBLIC htcgrid_config htcgrid_store PRIVATE pugixml::pugixml)

# It is installed with no rights. docs/site-mode.md says how to give it some.
add_executable(htcgrid-switch switch/main.cpp)
target_link_options(htcgrid-switch PRIVATE LINKER:-z,relro,-z,now)
install(TARGETS htcgrid-switch)
