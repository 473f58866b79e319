file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp display/*.cpp gateway/*.cpp submission/*.cpp)
add_library(htcgrid_cli STATIC ${sources})
target_link_libraries(htcgrid_cli PUBLIC htcgrid_doctor htcgrid_languages htcgrid_infoprovider htcgrid_workflow
                      PRIVATE nlohmann_json::nlohmann_json)

add_executable(htcgrid main/main.cpp main/submit_grammar.cpp main/completion.cpp)
target_link_libraries(htcgrid PRIVATE htcgrid_cli CLI11::CLI11)

file(GLOB ws_sources CONFIGURE_DEPENDS ws/*.cpp)
add_executable(htcgrid-ws ${ws_sources})
target_link_libraries(htcgrid-ws PRIVATE htcgrid_cli htcgrid_soap CLI11::CLI11)
install(TARGETS htcgrid htcgrid-ws COMPONENT client)

add_subdirectory(python)
