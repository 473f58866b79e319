add_executable(spawn_ceiling EXCLUDE_FROM_ALL spawn_ceiling.cpp)
target_link_libraries(spawn_ceiling PRIVATE Threads::Threads)
