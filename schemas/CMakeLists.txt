# Turns the SQL, the protocols and the SOAP interface into C++, under <build>/generated/schemas/.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/schemas)
set(embed ${CMAKE_CURRENT_SOURCE_DIR}/embed_sql.cmake)

foreach(protocol launcher shepherd workflow schema9)
    set(stem ${generated}/schemas/${protocol}.pb)
    add_custom_command(
        OUTPUT ${stem}.cc ${stem}.h
        COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} schemas/${protocol}.proto
        DEPENDS ${protocol}.proto launcher.proto workflow.proto)
    list(APPEND sources ${stem}.cc)
endforeach()

file(GLOB query_files CONFIGURE_DEPENDS queries/*.sql)
foreach(file IN LISTS query_files)
    cmake_path(GET file FILENAME name)
    set(header ${generated}/schemas/${name}.hpp)
    add_custom_command(
        OUTPUT ${header}
        COMMAND ${CMAKE_COMMAND} -DQUERIES=${file} -DOUTPUT=${header} -P ${embed}
        DEPENDS ${file} ${embed})
    list(APPEND sources ${header})
endforeach()

file(GLOB migration_files CONFIGURE_DEPENDS migrations/*.sql)
set(header ${generated}/schemas/migrations.hpp)
add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -DMIGRATIONS=${CMAKE_CURRENT_SOURCE_DIR}/migrations -DOUTPUT=${header} -P ${embed}
    DEPENDS ${migration_files} ${embed})

add_library(htcgrid_schemas STATIC ${sources} ${header})
target_include_directories(htcgrid_schemas SYSTEM PUBLIC ${generated})
target_compile_options(htcgrid_schemas PRIVATE -w)
target_link_libraries(htcgrid_schemas PUBLIC protobuf::libprotobuf-lite)

set(soap ${generated}/schemas/soap)
file(MAKE_DIRECTORY ${soap})
add_custom_command(
    OUTPUT ${soap}/soapC.cpp ${soap}/soapClient.cpp ${soap}/soapServer.cpp ${soap}/soapH.h ${soap}/soapStub.h
    COMMAND ${SOAPCPP2} -1 -L -w -x -c++11 -d ${soap} ${CMAKE_CURRENT_SOURCE_DIR}/ws_gram.gsoap
            2> ${soap}/log || (cat ${soap}/log && false)
    DEPENDS ws_gram.gsoap)
add_custom_command(
    OUTPUT ${generated}/schemas/ws_gram.wsdl.hpp
    COMMAND ${CMAKE_COMMAND} -DWSDL=${CMAKE_CURRENT_SOURCE_DIR}/ws_gram.wsdl
            -DOUTPUT=${generated}/schemas/ws_gram.wsdl.hpp -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_wsdl.cmake
    DEPENDS ws_gram.wsdl embed_wsdl.cmake)

add_library(htcgrid_soap_bindings STATIC ${soap}/soapC.cpp ${soap}/soapClient.cpp
                                         ${generated}/schemas/ws_gram.wsdl.hpp)
target_include_directories(htcgrid_soap_bindings SYSTEM PUBLIC ${generated})
target_compile_options(htcgrid_soap_bindings PRIVATE -w)
target_link_libraries(htcgrid_soap_bindings PUBLIC PkgConfig::gsoap)

# It calls the operations, which only the server has.
add_library(htcgrid_soap_dispatch OBJECT ${soap}/soapServer.cpp)
target_compile_options(htcgrid_soap_dispatch PRIVATE -w)
target_link_libraries(htcgrid_soap_dispatch PRIVATE htcgrid_soap_bindings)

install(FILES openapi.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/htcgrid COMPONENT dev)
