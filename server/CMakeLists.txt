file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(htcgridd ${sources})
target_link_libraries(htcgridd PRIVATE htcgrid_controller htcgrid_dispatcher htcgrid_ws_door htcgrid_seg
                                       htcgrid_infoprovider Boost::headers CLI11::CLI11 OpenSSL::SSL)
install(TARGETS htcgridd)
