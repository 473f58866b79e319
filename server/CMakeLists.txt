file(GLOB doctor_sources CONFIGURE_DEPENDS doctor/*.cpp)
add_library(htcgrid_server_doctor OBJECT ${doctor_sources})
target_link_libraries(htcgrid_server_doctor PUBLIC htcgrid_doctor htcgrid_controller htcgrid_ws_protocol OpenSSL::SSL)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${doctor_sources})
add_executable(htcgridd ${sources})
set_source_files_properties(http/http.cpp main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Slow enough alone.
target_link_libraries(htcgridd PRIVATE htcgrid_controller htcgrid_dispatcher htcgrid_ws_protocol htcgrid_gram5_protocol htcgrid_seg
                                       htcgrid_infoprovider htcgrid_page htcgrid_reports htcgrid_server_doctor Boost::headers
                                       CLI11::CLI11 OpenSSL::SSL)
install(TARGETS htcgridd COMPONENT server)
