#include "libhtcgrid/model/spec_codec.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/json_codec.hpp"
#include "libhtcgrid/model/task_fields.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(SiteProgram, (), (site, path, setup))
BOOST_DESCRIBE_STRUCT(Placeholders, (), (set, replace, names, has_only_numbers, numeric_names))
BOOST_DESCRIBE_STRUCT(Revision, (), (changes, fixed_arguments, shell))
BOOST_DESCRIBE_STRUCT(SharedSpec, (),
                      (defaults, in_arguments, in_paths, programs, token, has_one_task, shared_files,
                       given_variables, labels, is_array, placeholders, fixed_arguments, shell,
                       varying_variables, has_value_beside_command))

template <>
struct Names<Placeholder> {
    static constexpr std::array words{"none", "index", "name"};
};

template <>
struct Names<PlaceholderSet> {
    static constexpr std::array words{"none", "plain", "all", "all_but_plain"};
};

namespace {

/// The library takes the bytes of a CBOR string as they are, so text in any encoding survives.
struct Cbor {
    static constexpr bool omits_absent = true;
    static json_codec::Written write_bytes(std::string bytes) { return bytes; }
    static std::optional<std::string> read_bytes(const json_codec::Parsed& /*json*/) { return std::nullopt; }
};

template <class Spec>
std::string to_cbor(const Spec& spec) {
    std::string bytes;
    json_codec::Written::to_cbor(json_codec::write<Cbor>(spec), bytes);
    return bytes;
}

template <class Spec>
Spec from_cbor(std::string_view bytes) {
    Spec spec;
    if (bytes.empty()) return spec;
    try {
        json_codec::Parsed parsed = json_codec::Parsed::from_cbor(bytes);
        json_codec::Reader<Cbor>{true, "a task's description"}.read(parsed, spec);
    } catch (const json_codec::Parsed::exception&) {
        fail(ErrorKind::internal, "a task's description is damaged");
    }
    return spec;
}

}  // namespace

std::string encode(const TaskSpec& task) {
    return is_absent(task) ? "" : to_cbor(task);
}

EncodedSharedSpec encode(SharedSpec shared) {
    const TaskSpec secrets{.command = std::exchange(shared.defaults.command, {}),
                           .shell = std::exchange(shared.shell, {}),
                           .environment = std::move(shared.environment)};
    return {to_cbor(shared), to_cbor(secrets)};
}

std::string encode(const Revision& revision) {
    return to_cbor(revision);
}

Revision decode_revision(std::string_view bytes) {
    return from_cbor<Revision>(bytes);
}

TaskSpec decode_task_spec(std::string_view bytes) {
    return from_cbor<TaskSpec>(bytes);
}

SharedSpec decode_shared_spec(std::string_view options, std::string_view secrets) {
    auto shared = from_cbor<SharedSpec>(options);
    auto hidden = from_cbor<TaskSpec>(secrets);
    shared.defaults.command = std::move(hidden.command);
    shared.shell = std::move(hidden.shell);
    shared.environment = std::move(hidden.environment);
    return shared;
}

bool may_hold_secrets(const TaskSpec& task) {
    return !task.command.empty() || !task.environment.empty() || task.wrapper.has_value() ||
           !task.url_inputs.empty() || !task.url_outputs.empty();
}

}  // namespace htcgrid
