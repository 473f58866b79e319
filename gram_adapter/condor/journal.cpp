#include "gram_adapter/condor/journal.hpp"

#include <fcntl.h>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::condor {
namespace {

constexpr std::size_t tag_size = 24;
constexpr std::string_view done_extension = ".done";

std::optional<Journal::Entry> read_entry(const fs::path& file) {
    const auto text = try_read_file(file);
    if (!text) return std::nullopt;
    const std::size_t end = text->find('\n');
    return Journal::Entry{text->substr(0, end), text->substr(end + 1), file.extension() == done_extension};
}

}  // namespace

std::optional<RemoteId> RemoteId::parse(std::string_view text) {
    const std::vector<std::string_view> fields = split(text, '-');
    const auto job = to_integer<std::int64_t>(fields.front());
    const std::string_view tag = fields.back();
    if (fields.size() != 2 || !job || tag.size() != tag_size ||
        tag.find_first_not_of("0123456789abcdef") != std::string_view::npos)
        return std::nullopt;
    return RemoteId{JobId{*job}, std::string{tag}};
}

std::string RemoteId::text() const {
    return fmt::format("{}-{}", number(job), tag);
}

std::string Journal::tag_for(std::string_view condor_name) {
    return sha256(condor_name).substr(0, tag_size);
}

fs::path Journal::done_file(const RemoteId& id) const {
    return directory_ / id.text().append(done_extension);
}

std::string Journal::begin(const std::string& tag, std::string_view ad) const {
    if (const auto earlier = read_entry(directory_ / tag)) return earlier->key;
    make_directories(directory_.parent_path());
    make_private_directory(directory_);
    std::string key = "condor-" + random_token();
    replace_file(directory_ / tag, fmt::format("{}\n{}", key, ad));
    return key;
}

void Journal::note_refused(const std::string& tag) const {
    ::unlink((directory_ / tag).c_str());
}

void Journal::note_submitted(const RemoteId& id) const {
    const fs::path file = directory_ / id.text();
    if (::link((directory_ / id.tag).c_str(), file.c_str()) != 0 && errno != EEXIST)
        fail_on_file("write", file);
    ::fsync(open_file(directory_, O_RDONLY).get());
}

void Journal::note_id_saved(const RemoteId& id) const {
    // The tag may belong to a later submission by now.
    if (std::error_code ignored; fs::equivalent(directory_ / id.tag, directory_ / id.text(), ignored))
        ::unlink((directory_ / id.tag).c_str());
}

void Journal::note_done(const RemoteId& id) const {
    std::error_code ignored;
    fs::last_write_time(directory_ / id.text(), fs::file_time_type::clock::now(), ignored);
    fs::rename(directory_ / id.text(), done_file(id), ignored);
}

std::optional<Journal::Entry> Journal::find(const RemoteId& id) const {
    auto live = read_entry(directory_ / id.text());
    return live ? live : read_entry(done_file(id));
}

std::vector<RemoteId> Journal::expired(Duration age) const {
    std::vector<RemoteId> ids;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator{directory_, ignored}) {
        const auto id = RemoteId::parse(entry.path().stem().native());
        if (id && entry.path().extension() == done_extension &&
            entry.last_write_time(ignored) + age < fs::file_time_type::clock::now())
            ids.push_back(*id);
    }
    return ids;
}

void Journal::forget(const RemoteId& id) const {
    ::unlink(done_file(id).c_str());
}

}  // namespace htcgrid::condor
