# Writes the FILES into the C++ source OUTPUT, as the FUNCTION that HEADER declares.
set(entries "")
foreach(file IN LISTS FILES)
    cmake_path(GET file FILENAME name)
    file(SIZE ${file} size)
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND entries "{\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"${HEADER}\"
std::span<const htcgrid::EmbeddedFile> htcgrid::${FUNCTION}() {
static constexpr EmbeddedFile contents[] = {\n${entries}};
return contents;
}
")
