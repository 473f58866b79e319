file(GLOB sources CONFIGURE_DEPENDS *.cpp drivers/*.cpp)
add_library(htcgrid_controller STATIC ${sources})
file(GLOB drivers drivers/*.cpp)
set_source_files_properties(${drivers} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # They use the same names.
target_link_libraries(htcgrid_controller PUBLIC htcgrid_config htcgrid_remote htcgrid_store PRIVATE pugixml::pugixml)

# It is installed with no rights. Its Debian package gives it some, or docs/install.md says how.
add_executable(htcgrid-switch switch/main.cpp switch/cancel.cpp)
target_link_options(htcgrid-switch PRIVATE LINKER:-z,relro,-z,now)
install(TARGETS htcgrid-switch COMPONENT launcher)
