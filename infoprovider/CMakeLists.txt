file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|page_files)\\.cpp$")
add_library(htcgrid_infoprovider STATIC ${sources})
target_link_libraries(htcgrid_infoprovider PUBLIC libhtcgrid PRIVATE pugixml::pugixml)

# The status page is built into the gateway, with the libraries that it uses.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED DOC "Chart.js 3")
find_file(DAGRE_JS dagre.min.js PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data REQUIRED
          DOC "dagre, with graphlib and lodash inside")
file(GLOB page_files CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
list(APPEND page_files ${CHART_JS} ${DAGRE_JS})
set(embedded ${PROJECT_BINARY_DIR}/generated/page_contents.cpp)
add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake
    DEPENDS ${page_files} embed_page.cmake
    VERBATIM)
add_library(htcgrid_page STATIC page_files.cpp ${embedded})
set_target_properties(htcgrid_page PROPERTIES UNITY_BUILD OFF)
set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -w)

add_executable(htcgrid-info main.cpp)
target_link_libraries(htcgrid-info PRIVATE htcgrid_infoprovider CLI11::CLI11)
install(TARGETS htcgrid-info COMPONENT client)
