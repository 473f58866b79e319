file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(htcgrid_controller STATIC ${sources})
target_link_libraries(htcgrid_controller PUBLIC htcgrid_config htcgrid_store)
