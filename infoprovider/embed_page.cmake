# Writes the FILES into the C++ source OUTPUT, as page_contents() of page_files.hpp.
set(entries "")
foreach(file IN LISTS FILES)
    cmake_path(GET file FILENAME name)
    file(SIZE ${file} size)
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND entries "{\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"infoprovider/page_files.hpp\"
namespace htcgrid::info {
std::span<const PageContent> page_contents() {
static constexpr PageContent contents[] = {\n${entries}};
return contents;
}
}
")
