add_executable(spawn_ceiling EXCLUDE_FROM_ALL spawn_ceiling.cpp)
target_link_libraries(spawn_ceiling PRIVATE Threads::Threads)

add_library(simulated_machines STATIC EXCLUDE_FROM_ALL batch_queue.cpp workload.cpp)
target_link_libraries(simulated_machines PUBLIC htcgrid_controller htcgrid_workflow)

foreach(simulation planner_simulation site_choice long_run)
    add_executable(${simulation} EXCLUDE_FROM_ALL ${simulation}.cpp)
    target_link_libraries(${simulation} PRIVATE simulated_machines)
endforeach()

add_library(fake_runner STATIC EXCLUDE_FROM_ALL fake_runner.cpp)
target_link_libraries(fake_runner PUBLIC htcgrid_node)

add_executable(simulated_launchers EXCLUDE_FROM_ALL simulated_launchers.cpp)
target_link_libraries(simulated_launchers PRIVATE fake_runner)
