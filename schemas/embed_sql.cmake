# Writes SQL into the C++ header OUTPUT.
#   -DQUERIES=FILE    each statement after a line "-- name: NAME" becomes htcgrid::sql::NAME
#   -DMIGRATIONS=DIR  the files, in order, become htcgrid::sql::migrations
if(QUERIES)
    file(READ ${QUERIES} text)
    string(REGEX REPLACE "-- name: ([a-z_]+)\n" ")sql\"};\ninline constexpr Query \\1{\"\\1\", R\"sql(" text "${text}")
    # What comes before the first name is the file's own comment.
    string(FIND "${text}" "inline constexpr" start)
    string(SUBSTRING "${text}" ${start} -1 text)
    set(body "${text})sql\"};")
else()
    file(GLOB files ${MIGRATIONS}/*.sql)
    set(body "inline constexpr const char* migrations[] = {\n")
    foreach(file IN LISTS files)
        file(READ ${file} text)
        string(APPEND body "R\"sql(${text})sql\",\n")
    endforeach()
    string(APPEND body "};")
endif()
file(WRITE ${OUTPUT} "#pragma once\n#include \"schemas/query.hpp\"\nnamespace htcgrid::sql {\n${body}\n}\n")
