file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp display/*.cpp gateway/*.cpp submission/*.cpp)
add_library(htcgrid_cli STATIC ${sources})
target_link_libraries(htcgrid_cli PUBLIC htcgrid_doctor htcgrid_languages htcgrid_infoprovider htcgrid_workflow
                      PRIVATE htcgrid_config htcgrid_container nlohmann_json::nlohmann_json)
file(GLOB presets CONFIGURE_DEPENDS presets/*.toml)
embed_files(htcgrid_cli cli/presets/presets.hpp cli::preset_files ${presets})

file(GLOB main_sources CONFIGURE_DEPENDS main/*.cpp)
add_executable(htcgrid ${main_sources})
set_target_properties(htcgrid PROPERTIES UNITY_BUILD_BATCH_SIZE 0) # CLI11 is then compiled once.
target_link_libraries(htcgrid PRIVATE htcgrid_cli CLI11::CLI11)

file(GLOB ws_sources CONFIGURE_DEPENDS ws/*.cpp)
add_executable(htcgrid-ws ${ws_sources})
target_link_libraries(htcgrid-ws PRIVATE htcgrid_cli htcgrid_soap CLI11::CLI11)
install(TARGETS htcgrid htcgrid-ws COMPONENT client)

# One program is all of Slurm's commands, and acts by the name of the link that it is started through.
file(GLOB slurm_sources CONFIGURE_DEPENDS slurm/*.cpp)
add_executable(htcgrid-slurm ${slurm_sources})
target_link_libraries(htcgrid-slurm PRIVATE htcgrid_cli)
install(TARGETS htcgrid-slurm COMPONENT client)
set(slurm_commands libexec/htcgrid/slurm)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${slurm_commands})
foreach(command sacct sbatch scancel scontrol sinfo squeue srun)
    file(CREATE_LINK ../../../bin/htcgrid-slurm ${PROJECT_BINARY_DIR}/${slurm_commands}/${command} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/${slurm_commands}/ DESTINATION ${slurm_commands} COMPONENT client)

add_subdirectory(python)
