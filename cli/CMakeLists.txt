file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_cli STATIC ${sources})
target_link_libraries(htcgrid_cli PUBLIC libhtcgrid PRIVATE Boost::headers)

add_executable(htcgrid main.cpp)
target_link_libraries(htcgrid PRIVATE htcgrid_cli CLI11::CLI11)
install(TARGETS htcgrid)
