#include "libhtcgrid/db/values.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::db {
namespace {

void append_int32(std::string& bytes, std::size_t value) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(value >> shift);
}

}  // namespace

void append_element(std::string& array, const std::optional<std::string>& element) {
    if (array.size() > 1) array += ',';
    if (!element) {
        array += "NULL";
        return;
    }
    array += '"';
    for (const char letter : *element) {
        if (letter == '"' || letter == '\\') array += '\\';
        array += letter;
    }
    array += '"';
}

void append_integer(std::string& array, std::int64_t element) {
    if (array.size() > 1) array += ',';
    const fmt::format_int digits{element};
    array.append(digits.data(), digits.size());
}

std::string start_bytea_array(std::size_t size) {
    constexpr std::size_t dimensions = 1;
    constexpr std::size_t has_nulls = 0;
    constexpr std::size_t bytea_type = 17;
    constexpr std::size_t lower_bound = 1;
    std::string array;
    for (const std::size_t field : {dimensions, has_nulls, bytea_type, size, lower_bound}) {
        append_int32(array, field);
    }
    return array;
}

void append_bytea(std::string& array, std::string_view element) {
    append_int32(array, element.size());
    array += element;
}

std::int64_t decode_integer(std::string_view field) {
    const bool is_negative = !field.empty() && static_cast<signed char>(field.front()) < 0;
    std::uint64_t bits = is_negative ? ~std::uint64_t{0} : 0;
    for (const char byte : field) bits = (bits << 8U) | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(bits);
}

std::string_view required(std::optional<std::string_view> field) {
    if (!field) fail(ErrorKind::internal, "the task database gave no value where one is needed");
    return *field;
}

}  // namespace htcgrid::db
