cmake_minimum_required(VERSION 3.25)
project(htcgrid VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

option(HTCGRID_TESTS "Offer the 'tests' target (needs Boost.Test and RapidCheck)" OFF)
set(HTCGRID_SANITIZE "" CACHE STRING "For -fsanitize; see scripts/sanitize")

# Most of a file's time goes to the templates of the standard library, so several are compiled as one.
# Names in the anonymous namespaces of one target must therefore differ.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several files at a time")
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wno-subobject-linkage) # A warning for headers, which it takes those files for.
endif()

# So that a program takes from the library only the folders that it uses.
function(compile_by_folder target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

# Puts the further arguments, which are files, into a target, as what a function of that header returns.
function(embed_files target header function)
    set(source ${PROJECT_BINARY_DIR}/generated/${target}_files.cpp)
    set(script ${PROJECT_SOURCE_DIR}/scripts/embed.cmake)
    add_custom_command(
        OUTPUT ${source}
        COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DHEADER=${header} -DFUNCTION=${function} -DOUTPUT=${source} -P ${script}
        DEPENDS ${ARGN} ${script}
        VERBATIM)
    target_sources(${target} PRIVATE ${source})
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(GNUInstallDirs)
# The versions are the oldest that have what htcgrid uses. scripts/build gets newer ones where these are missing.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
    message(FATAL_ERROR "htcgrid needs GCC 12 or later, and this is ${CMAKE_CXX_COMPILER_VERSION}. "
                        "'scripts/build --conda' brings its own, and needs no root.")
endif()
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <features.h>\nstatic_assert(__GLIBC_PREREQ(2, 28));\nint main() {}" HAS_GLIBC_2_28)
if(NOT HAS_GLIBC_2_28)
    message(FATAL_ERROR "htcgrid needs glibc 2.28 or later.")
endif()
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Iconv REQUIRED)
find_package(LibArchive 3.3.3 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL 15 REQUIRED)
find_package(Protobuf 3.15 REQUIRED)
find_package(pugixml 1.11 REQUIRED)
find_package(spdlog 1.10 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(gsoap REQUIRED IMPORTED_TARGET gsoap++>=2.8.117)
pkg_check_modules(voms REQUIRED IMPORTED_TARGET voms-2.0)
find_package(SQLite3 REQUIRED)
find_path(SCITOKENS_HEADERS scitokens/scitokens.h REQUIRED)
find_library(SCITOKENS SciTokens REQUIRED)
find_program(SOAPCPP2 soapcpp2 REQUIRED)

# Before glibc 2.34, timers and dlopen are in libraries of their own.
link_libraries(Threads::Threads rt ${CMAKE_DL_LIBS})

# Designated initialisers leave out members on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

if(HTCGRID_SANITIZE)
    set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1")
    add_compile_options(-fsanitize=${HTCGRID_SANITIZE} -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HTCGRID_SANITIZE} -static-libasan -static-libubsan -static-libtsan)
    add_library(sanitizer_options OBJECT tests/sanitizer_options.cpp)
    target_compile_definitions(sanitizer_options PRIVATE REPORTS="${HTCGRID_SANITIZER_REPORTS}")
    add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:sanitizer_options>>)
endif()

add_subdirectory(schemas)
add_subdirectory(libhtcgrid)
add_subdirectory(launcher)
add_subdirectory(controller)
add_subdirectory(gram_adapter)
add_subdirectory(seg)
add_subdirectory(infoprovider)
add_subdirectory(workflow)
add_subdirectory(server)
add_subdirectory(cli)
add_subdirectory(examples)
add_subdirectory(bench)
add_subdirectory(scripts/packaging)
if(HTCGRID_TESTS)
    add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
