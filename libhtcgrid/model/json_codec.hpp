// Converts structs to and from JSON values. It is slow to compile, so only the files that define a format
// include it.
//
// A `Format` says how bytes are written (`write_bytes`, `read_bytes`), and whether members without a value
// are left out of every object (`omits_absent`).
#pragma once

#include <cmath>
#include <utility>

#include <nlohmann/json.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/fields.hpp"
#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid::json_codec {

// Output keeps the order of the fields. Input uses the tree, since a list is searched in linear time.
using Written = nlohmann::ordered_json;
using Parsed = nlohmann::json;

using Variables = std::map<std::string, std::string>;
using Numbers = std::map<std::string, double>;

/// A whole number is written without a decimal point, since clients may read it as an integer.
inline Written write_number(double number) {
    const bool is_whole = std::abs(number) < 1e15 && number == std::trunc(number);
    return is_whole ? Written(static_cast<std::int64_t>(number)) : Written(number);
}

template <class Format, class T>
Written write(const T& value);

template <class Format, class T>
Written write_object(const T& value) {
    Written object = Written::object();
    for_each_field(value, [&](const char* name, const auto& member) {
        if ((Format::omits_absent || Overrides<T>) && is_absent(member)) return;
        if (*name == '\0') return object.update(write<Format>(member));
        object[name] = write<Format>(member);
    });
    return object;
}

template <class Format, class T>
Written write(const T& value) {
    if constexpr (std::same_as<T, std::string>) {
        return Format::write_bytes(value);
    } else if constexpr (std::same_as<T, Variables>) {
        // This is a list of NAME=VALUE, since the keys of a JSON object cannot be bytes.
        Written list = Written::array();
        for (const auto& [name, text] : value)
            list.push_back(Format::write_bytes(fmt::format("{}={}", name, text)));
        return list;
    } else if constexpr (Map<T>) {
        Written object = Written::object();
        for (const auto& [name, element] : value) object[name] = write<Format>(element);
        return object;
    } else if constexpr (Optional<T>) {
        return value ? write<Format>(*value) : Written{};
    } else if constexpr (Vector<T>) {
        Written list = Written::array();
        for (const auto& element : value) list.push_back(write<Format>(element));
        return list;
    } else if constexpr (Named<T>) {
        return name_of(value);
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::int64_t>(value);
    } else if constexpr (std::same_as<T, double>) {
        return write_number(value);
    } else if constexpr (std::same_as<T, Amounts>) {
        return write<Format>(value.as_numbers());
    } else if constexpr (std::same_as<T, ResourceSet>) {
        Written object{{"cores", value.cores}, {"memory", value.memory}, {gpu_resource, 0}};
        object.update(write<Format>(value.named));
        return object;
    } else if constexpr (std::integral<T>) {
        return value;
    } else if constexpr (std::same_as<T, Duration>) {
        return in_seconds(value);
    } else if constexpr (std::same_as<T, Timestamp>) {
        return write<Format>(value.time_since_epoch());
    } else {
        return write_object<Format>(value);
    }
}

[[noreturn]] inline void refuse_unknown_field(std::string_view subject, std::string_view field,
                                              const std::vector<std::string>& known) {
    const auto closest = closest_word(field, known);
    refuse("in the JSON, {} has the unknown field {}{}", subject, quote(field),
           closest ? fmt::format("; did you mean {}?", quote(*closest)) : "");
}

template <class Format>
class Reader {
public:
    /// A strict reader refuses fields that it does not know. `subject` names the whole value in messages.
    explicit Reader(bool is_strict, const char* subject = "the body")
        : is_strict_{is_strict}, field_{subject} {}

    /// Strings are moved out of `json`.
    template <class T>
    void read(Parsed& json, T& value) {
        if constexpr (std::same_as<T, std::string>) {
            value = read_bytes(json);
        } else if constexpr (std::same_as<T, Variables>) {
            read_variables(json, value);
        } else if constexpr (Map<T>) {
            expect(json.is_object(), "an object");
            for (auto entry = json.begin(); entry != json.end(); ++entry) read(*entry, value[entry.key()]);
        } else if constexpr (Optional<T>) {
            read(json, value.emplace());
        } else if constexpr (Vector<T>) {
            expect(json.is_array(), "a list");
            value.reserve(json.size());
            for (Parsed& element : json) read(element, value.emplace_back());
        } else if constexpr (Named<T>) {
            value = parse_name<T>(read_bytes(json));
        } else if constexpr (std::same_as<T, bool>) {
            expect(json.is_boolean(), "true or false");
            value = json.get<bool>();
        } else if constexpr (std::is_enum_v<T>) {
            value = T{read_integer<std::int64_t>(json)};
        } else if constexpr (std::integral<T>) {
            value = read_integer<T>(json);
        } else if constexpr (std::same_as<T, double>) {
            value = read_number(json);
        } else if constexpr (std::same_as<T, Duration> || std::same_as<T, Timestamp>) {
            value = T{Duration{std::llround(read_number(json) * 1e6)}};
        } else if constexpr (std::same_as<T, Amounts>) {
            Numbers numbers;
            read(json, numbers);
            value = Amounts{numbers};
        } else if constexpr (std::same_as<T, ResourceSet>) {
            expect(json.is_object(), "an object");
            read_field(json, "cores", value.cores);
            read_field(json, "memory", value.memory);
            read(json, value.named);
        } else {
            read_object(json, value);
        }
    }

private:
    void expect(bool holds, std::string_view what) const {
        if (!holds) refuse("in the JSON, {} must be {}", field_, what);
    }

    std::string read_bytes(Parsed& json) const {
        if (json.is_string()) return std::move(json.get_ref<std::string&>());
        std::optional<std::string> bytes = Format::read_bytes(json);
        expect(bytes.has_value(), R"(a string, or {"base64": "..."})");
        return std::move(bytes).value_or("");
    }

    void read_variables(Parsed& json, Variables& variables) const {
        if (json.is_object()) {
            for (auto entry = json.begin(); entry != json.end(); ++entry)
                variables[entry.key()] = read_bytes(*entry);
            return;
        }
        expect(json.is_array(), "a list of NAME=VALUE");
        for (Parsed& element : json) {
            const std::string entry = read_bytes(element);
            const std::size_t equals = entry.find('=');
            expect(equals != std::string::npos, "a list of NAME=VALUE");
            variables[entry.substr(0, equals)] = entry.substr(equals + 1);
        }
    }

    template <class Integer>
    [[nodiscard]] Integer read_integer(const Parsed& json) const {
        const bool fits = json.is_number_unsigned()
                              ? std::in_range<Integer>(json.get<std::uint64_t>())
                              : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>());
        expect(!json.is_string(), "a number, without quotes or a unit");
        expect(fits, "a whole number of ordinary size");
        return json.get<Integer>();
    }

    [[nodiscard]] double read_number(const Parsed& json) const {
        expect(!json.is_string(), "a number, without quotes or a unit");
        expect(json.is_number() && std::abs(json.get<double>()) < 1e12, "a number of ordinary size");
        return json.get<double>();
    }

    /// Reads a field if it is there, and takes it out of the object.
    template <class T>
    void read_field(Parsed& object, const char* name, T& member) {
        const auto found = object.find(name);
        if (found == object.end()) return;
        const char* const outer = std::exchange(field_, name);
        if (!found->is_null()) read(*found, member);
        field_ = outer;
        object.erase(found);
    }

    void read_other_fields(Parsed& object, Numbers& numbers) const {
        for (auto entry = object.begin(); entry != object.end();) {
            const bool is_number = entry->is_number();
            if (is_number) numbers[entry.key()] = read_number(*entry);
            entry = is_number ? object.erase(entry) : std::next(entry);
        }
    }

    template <class Object>
    void read_object(Parsed& json, Object& object) {
        expect(json.is_object(), "an object");
        for_each_field(object, [&]<class Member>(const char* name, Member& member) {
            if constexpr (std::same_as<Member, Numbers>) {
                if (*name == '\0') return read_other_fields(json, member);
            }
            if (!json.empty()) read_field(json, name, member);
        });
        // A null says nothing, whatever its field.
        for (auto entry = json.begin(); is_strict_ && entry != json.end(); ++entry) {
            if (entry->is_null()) continue;
            std::vector<std::string> names;
            for_each_field(object, [&](const char* name, const auto&) { names.emplace_back(name); });
            refuse_unknown_field(field_, entry.key(), names);
        }
    }

    bool is_strict_;
    const char* field_;
};

}  // namespace htcgrid::json_codec
