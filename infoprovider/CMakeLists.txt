file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|page_files)\\.cpp$")
add_library(htcgrid_infoprovider STATIC ${sources})
target_link_libraries(htcgrid_infoprovider PUBLIC libhtcgrid PRIVATE pugixml::pugixml)

# The status page is built into the gateway, with the libraries that it uses.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js PATH_SUFFIXES share/htcgrid-page REQUIRED DOC "Chart.js 3")
find_file(DAGRE_JS dagre.min.js PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data
          PATH_SUFFIXES share/htcgrid-page REQUIRED DOC "dagre, with graphlib and lodash inside")
file(GLOB page_files CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
list(APPEND page_files ${CHART_JS} ${DAGRE_JS})
foreach(library dispatch selection drag)
    string(TOUPPER D3_${library}_JS variable)
    find_file(${variable} d3-${library}.min.js PATHS /usr/share/nodejs/d3-${library}/dist
              PATH_SUFFIXES share/htcgrid-page REQUIRED DOC "d3-${library} 1")
    list(APPEND page_files ${${variable}})
endforeach()
add_library(htcgrid_page STATIC page_files.cpp)
embed_files(htcgrid_page infoprovider/page_files.hpp info::page_contents ${page_files})

add_executable(htcgrid-info main.cpp)
target_link_libraries(htcgrid-info PRIVATE htcgrid_infoprovider CLI11::CLI11)
install(TARGETS htcgrid-info COMPONENT client)
