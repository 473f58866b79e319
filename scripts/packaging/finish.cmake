# CPack runs this between installing and packing.
if(CPACK_GENERATOR STREQUAL DEB)
    set(script debian/finish)
else()
    set(script archive/bundle)
endif()
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/${script} ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
