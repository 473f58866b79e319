file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_cli STATIC ${sources})
target_link_libraries(htcgrid_cli PUBLIC libhtcgrid htcgrid_languages htcgrid_infoprovider)

add_executable(htcgrid main.cpp)
target_link_libraries(htcgrid PRIVATE htcgrid_cli CLI11::CLI11)

file(GLOB ws_sources CONFIGURE_DEPENDS ws/*.cpp)
add_executable(htcgrid-ws ${ws_sources})
target_link_libraries(htcgrid-ws PRIVATE htcgrid_cli htcgrid_soap CLI11::CLI11)
install(TARGETS htcgrid htcgrid-ws)
