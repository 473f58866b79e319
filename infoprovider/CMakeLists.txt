file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_infoprovider STATIC ${sources})
target_link_libraries(htcgrid_infoprovider PUBLIC libhtcgrid PRIVATE pugixml::pugixml)

add_executable(htcgrid-info main.cpp)
target_link_libraries(htcgrid-info PRIVATE htcgrid_infoprovider CLI11::CLI11)
install(TARGETS htcgrid-info)
