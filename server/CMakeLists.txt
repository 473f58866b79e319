file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(htcgridd ${sources})
target_link_libraries(htcgridd PRIVATE htcgrid_controller htcgrid_dispatcher Boost::headers CLI11::CLI11)
install(TARGETS htcgridd)
