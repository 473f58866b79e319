file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_seg STATIC ${sources})
target_link_libraries(htcgrid_seg PUBLIC htcgrid_config htcgrid_grid_store PRIVATE CURL::libcurl OpenSSL::SSL)

add_executable(htcgrid-seg main.cpp)
target_link_libraries(htcgrid-seg PRIVATE htcgrid_seg CLI11::CLI11)
install(TARGETS htcgrid-seg COMPONENT server)
