# This also builds by itself, against an installed htcgrid: cmake -S examples -B /tmp/example
cmake_minimum_required(VERSION 3.25)
project(htcgrid_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
    find_package(htcgrid REQUIRED)
endif()

add_executable(submit_poll_cancel submit_poll_cancel.cpp)
target_link_libraries(submit_poll_cancel PRIVATE htcgrid::htcgrid)
