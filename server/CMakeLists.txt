file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(htcgridd ${sources})
set_source_files_properties(http.cpp main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Slow enough alone.
target_link_libraries(htcgridd PRIVATE htcgrid_controller htcgrid_dispatcher htcgrid_ws_door htcgrid_gram5_door htcgrid_seg
                                       htcgrid_infoprovider Boost::headers CLI11::CLI11 OpenSSL::SSL)
install(TARGETS htcgridd)
