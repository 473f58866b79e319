# CPack runs this between installing and packing.
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/debian/finish ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
