#include "libhtcgrid/config/settings.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/toml_file.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

Duration duration_between(const std::string& text, Duration least, Duration most) {
    const Duration value = parse_duration(text);
    if (value >= least && value <= most) return value;
    refuse("it must be between {} and {}", format_duration(least), format_duration(most));
}

std::optional<Duration> retention_time(const std::string& text) {
    if (lower_case(trim(text)) == "forever") return std::nullopt;
    try {
        return duration_between(text, 1s, limits::time);
    } catch (const Error& error) {
        throw with_remedy(error, Remedy{R"(or write "forever")"});
    }
}

std::int64_t size_between(const std::string& text, std::int64_t least, std::int64_t most) {
    const std::int64_t value = parse_size(text);
    if (value >= least && value <= most) return value;
    refuse("it must be between {} and {}", format_size(least), format_size(most));
}

int count_between(const std::string& text, int least, int most) {
    const auto value = to_integer<int>(text);
    if (value && *value >= least && *value <= most) return *value;
    refuse("it must be a number between {} and {}", least, most);
}

std::string ip_address(const std::string& text) {
    if (!parse_ip(text)) refuse("it must be an address, such as 127.0.0.1, or 0.0.0.0 or :: for all");
    return text;
}

/// These names go into certificates, URLs and LDAP names, so few characters are allowed.
std::string plain_name(const std::string& text) {
    if (!is_host_name(text)) refuse("{} must be made of letters, digits and . - _", quote(text));
    return text;
}

std::vector<std::string> plain_names(const std::string& text) {
    std::vector<std::string> names;
    for (const std::string& name : comma_list(text)) {
        const auto is_same = [&](const std::string& other) { return lower_case(other) == lower_case(name); };
        if (std::ranges::none_of(names, is_same)) names.push_back(plain_name(name));
    }
    if (names.empty()) refuse("it must name at least one");
    return names;
}

std::vector<Network> networks(const std::string& text) {
    std::vector<Network> list;
    for (const std::string& entry : comma_list(text)) list.push_back(parse_network(entry));
    return list;
}

using Text = const std::string&;
constexpr std::int64_t huge = mebibyte * gibibyte;

TomlReaders common_readers(Settings& settings) {
    return {
        {"lease", [&](Text text) { settings.lease = duration_between(text, 1s, 24h); }},
        {"offline_limit",
         [&](Text text) { settings.offline_limit = duration_between(text, 1s, limits::time); }},
        {"kill_grace", [&](Text text) { settings.kill_grace = duration_between(text, 0s, 1h); }},
        {"max_losses", [&](Text text) { settings.max_losses = count_between(text, 0, limits::retries); }},
        {"captured_output",
         [&](Text text) { settings.captured_output = size_between(text, kibibyte, 8 * mebibyte); }},
        {"overflow_output", [&](Text text) { settings.overflow_output = size_between(text, 0, huge); }},
        {"file_patience", [&](Text text) { settings.file_patience = duration_between(text, 0s, 1h); }},
        {"quarantine", [&](Text text) { settings.quarantine = duration_between(text, 0s, 24h); }},
        {"keep_jobs", [&](Text text) { settings.keep_jobs = retention_time(text); }},
        {"keep_audit", [&](Text text) { settings.keep_audit = retention_time(text); }},
        {"share_half_life",
         [&](Text text) { settings.share_half_life = duration_between(text, 1s, limits::time); }},
        {"grid.listen", [&](Text text) { settings.grid.listen = ip_address(text); }},
        {"grid.host_name", [&](Text text) { settings.grid.host_name = plain_name(text); }},
        {"grid.callbacks", [&](Text text) { settings.grid.callbacks = networks(text); }},
        {"grid.notify_attempts",
         [&](Text text) { settings.grid.notify_attempts = count_between(text, 1, 1000); }},
        {"grid.site_name", [&](Text text) { settings.grid.site_name = plain_name(text); }},
        {"grid.vos", [&](Text text) { settings.grid.vos = plain_names(text); }},
        {"grid.upload_timeout",
         [&](Text text) { settings.grid.upload_timeout = duration_between(text, 1s, 24h); }},
        {"grid.audiences[]", [&](Text text) { settings.grid.audiences.push_back(text); }},
    };
}

TomlNamedTables site_tables(std::vector<SiteDefinition>& sites, bool allows_shared_sites) {
    const auto open = [&sites](Text name) {
        return site_setting_readers(sites.emplace_back(SiteDefinition{.name = name}));
    };
    const auto close = [&sites, allows_shared_sites] {
        validate(sites.back());
        check_suits_mode(sites.back(), allows_shared_sites);
    };
    return {"site", open, close};
}

TomlReaders rule_readers(auth::MappingRule& rule) {
    // An empty condition would hold for everybody.
    const auto condition = [](Text text) {
        if (trim(text).empty()) refuse("it is empty", Remedy{"give it a value, or leave it out"});
        return text;
    };
    return {
        {"name", [&rule, condition](Text text) { rule.name = condition(text); }},
        {"role", [&rule, condition](Text text) { rule.role = condition(auth::plain_role(text)); }},
        {"issuer", [&rule, condition](Text text) { rule.issuer = condition(text); }},
        {"subject", [&rule, condition](Text text) { rule.subject = condition(text); }},
        {"group", [&rule, condition](Text text) { rule.group = condition(text); }},
        {"account",
         [&rule](Text text) {
             if (auth::expand_accounts(text).front() != text)
                 refuse("give a range of accounts as pool_accounts");
             rule.account = text;
         }},
        {"pool_accounts[]",
         [&rule](Text text) {
             std::ranges::copy(auth::expand_accounts(text), std::back_inserter(rule.pool));
         }},
        {"project", [&rule](Text text) { rule.project = plain_name(text); }},
    };
}

TomlNamedTables rule_tables(std::vector<auth::MappingRule>& rules) {
    return {.key = "map",
            .open = [&rules](Text) { return rule_readers(rules.emplace_back()); },
            .close = [&rules] { auth::check_last_rule(rules); },
            .is_list = true};
}

/// The default of offline_limit depends on the lease, which may come later in the file.
void read_into(Settings& settings, const std::filesystem::path& file, const TomlReaders& readers,
               bool allows_shared_sites) {
    settings.offline_limit = {};
    read_toml_file(file, readers,
                   {site_tables(settings.sites, allows_shared_sites), rule_tables(settings.grid.rules)});
    if (settings.offline_limit == Duration{})
        settings.offline_limit = leases_per_offline_limit * settings.lease;
    if (settings.offline_limit < settings.lease)
        refuse("{}: offline_limit must be at least as long as the lease, which is {}",
               printable(file.native()), format_duration(settings.lease));
}

}  // namespace

Settings read_settings(const std::filesystem::path& file) {
    Settings settings;
    if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return settings;
    TomlReaders readers = common_readers(settings);
    readers.insert({
        {"local.memory",
         [&](Text text) { settings.local_memory = size_between(text, mebibyte, limits::node_memory); }},
        {"local.time_limit",
         [&](Text text) { settings.local_time_limit = duration_between(text, 10s, limits::time); }},
    });
    read_into(settings, file, readers, false);
    return settings;
}

Settings read_site_settings(const std::filesystem::path& file) {
    Settings settings{.limits = {.queued_tasks = 2 * limits::tasks_per_job, .requests_per_second = 500}};
    const auto beside_file = [&](Text text) { return std::filesystem::absolute(file).parent_path() / text; };
    ServiceSettings& service = settings.service;
    service.secrets = beside_file("secrets");
    constexpr int max_queued_tasks = 2'000'000'000;
    TomlReaders readers = common_readers(settings);
    readers.insert({
        {"database", [&](Text text) { service.database = text; }},
        {"secrets", [&](Text text) { service.secrets = beside_file(text); }},
        {"files", [&](Text text) { service.files = beside_file(text); }},
        {"socket", [&](Text text) { service.socket = beside_file(text); }},
        {"dispatchers[]", [&](Text text) { service.dispatchers.push_back(parse_address(text)); }},
        {"admins[]", [&](Text text) { service.admins.push_back(text); }},
        {"page_port",
         [&](Text text) { service.page_port = static_cast<std::uint16_t>(count_between(text, 1, 65535)); }},
        {"monitoring",
         [&](Text text) {
             service.monitoring = parse_address(text);
             static_cast<void>(ip_address(service.monitoring->host));
         }},
        {"grid.security", [&](Text text) { service.grid_security = beside_file(text); }},
        {"grid.port",
         [&](Text text) { service.https_port = static_cast<std::uint16_t>(count_between(text, 1, 65535)); }},
        {"grid.gram_port",
         [&](Text text) { service.gram_port = static_cast<std::uint16_t>(count_between(text, 1, 65535)); }},
        {"limits.queued_tasks",
         [&](Text text) { settings.limits.queued_tasks = count_between(text, 1, max_queued_tasks); }},
        {"limits.requests_per_second",
         [&](Text text) { settings.limits.requests_per_second = count_between(text, 1, 1'000'000); }},
    });
    read_into(settings, file, readers, true);
    if (service.database.empty())
        refuse(R"({} needs a line such as: database = "host=db dbname=htcgrid")", printable(file.native()));
    if (service.dispatchers.empty())
        refuse(R"({} needs a line such as: dispatchers = ["head1:7512"])", printable(file.native()));
    return settings;
}

}  // namespace htcgrid
