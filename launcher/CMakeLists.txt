file(GLOB wire_sources CONFIGURE_DEPENDS wire/*.cpp)
add_library(htcgrid_wire STATIC ${wire_sources})
target_link_libraries(htcgrid_wire PUBLIC htcgrid_config htcgrid_schemas PRIVATE Boost::headers OpenSSL::SSL)

file(GLOB dispatcher_sources CONFIGURE_DEPENDS dispatcher/*.cpp)
add_library(htcgrid_dispatcher STATIC ${dispatcher_sources})
target_link_libraries(htcgrid_dispatcher PUBLIC htcgrid_wire htcgrid_store PRIVATE OpenSSL::Crypto)

file(GLOB node_sources CONFIGURE_DEPENDS node/*.cpp shepherd/*.cpp)
list(FILTER node_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(htcgrid_node STATIC ${node_sources})
target_link_libraries(htcgrid_node PUBLIC htcgrid_container htcgrid_wire)

add_executable(htcgrid-launcher node/main.cpp)
target_link_libraries(htcgrid-launcher PRIVATE htcgrid_node CLI11::CLI11)
install(TARGETS htcgrid-launcher COMPONENT launcher)

file(GLOB stager_sources CONFIGURE_DEPENDS stager/*.cpp)
add_executable(htcgrid-stage ${stager_sources})
target_link_libraries(htcgrid-stage PRIVATE libhtcgrid OpenSSL::SSL)
install(TARGETS htcgrid-stage COMPONENT launcher)

# The same launcher with no shared library, for nodes that lack ours. Only scripts/package and the tests build
# it. It names the archives by file, since their targets would bring the shared libraries along, and has the
# header-only forms of spdlog and toml++. The linker's warnings about glibc are answered in static/names.cpp.
set(config ${PROJECT_SOURCE_DIR}/libhtcgrid/config)
add_executable(htcgrid-launcher-static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:htcgrid-launcher> static/fmt.cpp
               static/names.cpp ${config}/log.cpp ${config}/ticket.cpp ${config}/toml_file.cpp)
add_dependencies(htcgrid-launcher-static htcgrid-launcher)
target_include_directories(htcgrid-launcher-static PRIVATE ${PROJECT_SOURCE_DIR}/libhtcgrid/include)
target_compile_definitions(htcgrid-launcher-static PRIVATE SPDLOG_FMT_EXTERNAL)
target_link_libraries(htcgrid-launcher-static PRIVATE $<TARGET_FILE:htcgrid_node> $<TARGET_FILE:htcgrid_wire>
                      $<TARGET_FILE:htcgrid_container> $<TARGET_FILE:libhtcgrid> $<TARGET_FILE:htcgrid_schemas> protobuf-lite ssl crypto)
target_link_options(htcgrid-launcher-static PRIVATE -static -s LINKER:--wrap=getpwuid_r,--wrap=getaddrinfo)
install(PROGRAMS $<TARGET_FILE:htcgrid-launcher-static> TYPE BIN COMPONENT launcher OPTIONAL)
