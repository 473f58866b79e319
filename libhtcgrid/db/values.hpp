// Converts C++ values to statement parameters, and binary result fields to C++ values.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <fmt/core.h>

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid::db {

struct Parameter {
    std::optional<std::string> data;  ///< Absent for NULL.
    bool is_binary = false;
};

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// A Duration travels as microseconds, and a Timestamp as microseconds since 1970.
template <class T>
[[nodiscard]] std::optional<std::string> to_text(const T& value) {
    if constexpr (is_optional<T>) {
        return value ? to_text(*value) : std::nullopt;
    } else if constexpr (Named<T>) {
        return std::string{name_of(value)};
    } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
        return std::to_string(static_cast<std::int64_t>(value));
    } else if constexpr (std::same_as<T, double>) {
        return fmt::format("{}", value);
    } else if constexpr (std::same_as<T, Duration>) {
        return to_text(value.count());
    } else if constexpr (std::same_as<T, Timestamp>) {
        return to_text(value.time_since_epoch());
    } else {
        return std::string{value};
    }
}

template <class T>
[[nodiscard]] Parameter to_parameter(T&& value) {
    if constexpr (std::same_as<std::remove_cvref_t<T>, Parameter>) {
        return std::forward<T>(value);
    } else {
        return {.data = to_text(value)};
    }
}

[[nodiscard]] inline Parameter bytea(std::string_view bytes) {
    return {.data = std::string{bytes}, .is_binary = true};
}

void append_element(std::string& array, const std::optional<std::string>& element);
[[nodiscard]] std::string start_bytea_array(std::size_t size);
void append_bytea(std::string& array, std::string_view element);

void append_integer(std::string& array, std::int64_t element);

template <class T>
void append_value(std::string& array, const T& value) {
    if constexpr (!Named<T> && (std::integral<T> || std::is_enum_v<T>)) {
        append_integer(array, static_cast<std::int64_t>(value));
    } else {
        append_element(array, to_text(value));
    }
}

/// Builds an SQL array with one value from each row.
template <class Rows, class Projection = std::identity>
[[nodiscard]] Parameter column(const Rows& rows, Projection projection = {}) {
    std::string array = "{";
    for (const auto& row : rows) append_value(array, std::invoke(projection, row));
    return {.data = array += '}'};
}

/// This is like `column`, but the array is empty if every value is zero, empty or absent. Beside a full array
/// `unnest` then gives NULL for each row, and PostgreSQL has nothing to parse.
template <class Rows, class Projection>
[[nodiscard]] Parameter sparse_column(const Rows& rows, Projection projection) {
    for (const auto& row : rows) {
        const auto& value = std::invoke(projection, row);
        if (value != std::remove_cvref_t<decltype(value)>{}) return column(rows, projection);
    }
    return {.data = "{}"};
}

template <class Rows, class Projection>
[[nodiscard]] Parameter bytea_column(const Rows& rows, Projection projection) {
    std::string array = start_bytea_array(std::size(rows));
    for (const auto& row : rows) append_bytea(array, std::invoke(projection, row));
    return {.data = std::move(array), .is_binary = true};
}

/// Decodes a boolean, or an integer of any width.
[[nodiscard]] std::int64_t decode_integer(std::string_view field);

/// Throws if the field is NULL, which means that the query and its reader disagree.
[[nodiscard]] std::string_view required(std::optional<std::string_view> field);

template <class T>
[[nodiscard]] T from_field(std::optional<std::string_view> field) {
    if constexpr (is_optional<T>) {
        return field ? T{from_field<typename T::value_type>(field)} : T{};
    } else if constexpr (Named<T>) {
        return parse_name<T>(required(field));
    } else if constexpr (std::integral<T> || std::is_enum_v<T> || std::same_as<T, Duration>) {
        return static_cast<T>(decode_integer(required(field)));
    } else if constexpr (std::same_as<T, double>) {
        return std::bit_cast<double>(decode_integer(required(field)));
    } else if constexpr (std::same_as<T, Timestamp>) {
        constexpr std::chrono::seconds year_2000{946'684'800};  // This is PostgreSQL's epoch.
        return Timestamp{year_2000 + from_field<Duration>(field)};
    } else {
        return T{required(field)};
    }
}

}  // namespace htcgrid::db
