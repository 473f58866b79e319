# Writes the file WSDL into the C++ header OUTPUT.
file(READ ${WSDL} text)
file(WRITE ${OUTPUT} "#pragma once\nnamespace htcgrid {\ninline constexpr const char* ws_gram_wsdl = R\"wsdl(${text})wsdl\";\n}\n")
