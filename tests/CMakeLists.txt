find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)
find_library(RAPIDCHECK rapidcheck REQUIRED)

# Tests are quick to run and slow to optimise.
add_compile_options(-O0)

add_library(test_support STATIC support.cpp)
target_link_libraries(test_support PUBLIC libhtcgrid Boost::unit_test_framework)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp fuzz/targets.cpp fuzz/orders.cpp)
set_source_files_properties(fuzz/orders.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE test_support htcgrid_cli htcgrid_controller htcgrid_dispatcher htcgrid_node
                                         htcgrid_seg htcgrid_condor htcgrid_gram5_protocol htcgrid_arc_protocol
                                         htcgrid_identity htcgrid_page_data fake_runner ${RAPIDCHECK})
target_compile_definitions(unit_tests PRIVATE FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")

file(GLOB database_sources CONFIGURE_DEPENDS database/*.cpp)
add_executable(database_tests ${database_sources})
target_link_libraries(database_tests PRIVATE test_support htcgrid_dispatcher htcgrid_grid_store)

file(GLOB simulation_sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation ${simulation_sources})
target_link_libraries(simulation PRIVATE htcgrid_controller htcgrid_dispatcher fake_runner)

add_library(wrong_clock MODULE wrong_clock.cpp)
target_compile_options(wrong_clock PRIVATE -fno-sanitize=all)
target_link_options(wrong_clock PRIVATE -fno-sanitize=all)

add_custom_target(tests DEPENDS unit_tests database_tests simulation wrong_clock)
# conda-forge has no static libraries, so its build leaves the static launcher out.
find_library(STATIC_PROTOBUF libprotobuf-lite.a)
if(STATIC_PROTOBUF AND NOT HTCGRID_SANITIZE)
    add_dependencies(tests htcgrid-launcher-static)
endif()
