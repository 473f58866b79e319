#include "workflow/farm/shards.hpp"

#include <fcntl.h>

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t longest_name = 4096;
constexpr std::size_t shards_per_batch = 2000;
constexpr std::int64_t copied_bytes_per_batch = 4 * mebibyte;
constexpr std::int64_t bytes_per_batch = 32 * mebibyte;

/// The file has no name, so that nothing is left of it whatever happens.
Fd open_temporary_file() {
    const TemporaryFile name{fs::temp_directory_path() / ("htcgrid-" + random_token())};
    return open_file(name.path(), O_RDWR | O_CREAT | O_EXCL | O_APPEND);
}

}  // namespace

std::string Shard::read(std::int64_t position, std::int64_t most) const {
    std::string bytes(std::min(size - position, most), '\0');
    if (::pread(file->get(), bytes.data(), bytes.size(), offset + position) != std::ssize(bytes))
        refuse("shard {} cannot be read again: the input may have been truncated", number);
    return bytes;
}

ShardCutter::ShardCutter(const std::string& path, const CuttingRules& rules) : input_{path}, rules_{rules} {
    refill();
    try {
        if (!rules_.format) rules_.format = format_of(buffer_, path, rules.header_lines > 0);
    } catch (const Error& error) {
        throw about(input_.name(), error);
    }
    format_ = rules_.format.value_or(format_);
    if (rules.header_lines > 0 && (format_ == RecordFormat::fasta || format_ == RecordFormat::fastq))
        refuse("--header is for a table, and not for {}", name_of(format_));
    const bool has_old_mac_lines =
        buffer_.find('\n') == std::string_view::npos && buffer_.find('\r') != std::string_view::npos;
    scanner_ = RecordScanner{format_, has_old_mac_lines ? '\r' : '\n'};
    advance();
    read_header();
    if (!is_in_place()) return;
    file_ = std::make_shared<Fd>(::fcntl(input_.fd(), F_DUPFD_CLOEXEC, 0));
    offset_ = input_.place().value_or(FileRange{}).offset + std::ssize(header_);
}

void ShardCutter::read_header() {
    for (int lines = 0; rules_.header_lines > 0 && !is_at_end_; advance()) {
        if (fragment_begins_record_ && ++lines > rules_.header_lines) break;
        header_ += fragment_;
        if (std::ssize(header_) > limits::header_bytes)
            fail(ErrorKind::too_large, "{}: the header is larger than the limit of 1M", input_.name());
    }
    // Otherwise each shard would get the empty line, and only the first would get the real header.
    if (!header_.empty() && !is_at_end_ && header_.find_first_not_of(",; \t\r\n") == std::string::npos)
        refuse("{} begins with an empty row, which cannot be its whole header", input_.name(),
               Remedy{"count such rows in --header too"});
    if (!header_.empty()) digest_ = sha256(header_);
}

void ShardCutter::refill() {
    flush_fragments();
    try {
        buffer_ = input_.read();
    } catch (const Error& error) {
        const std::string place = scanner_.line() == 0 ? "" : fmt::format(", after line {}", scanner_.line());
        throw about(input_.name() + place, error);
    }
}

std::string_view ShardCutter::take_line() {
    const std::string_view line =
        buffer_.substr(0, std::min(buffer_.find(scanner_.line_end()), buffer_.size() - 1) + 1);
    buffer_.remove_prefix(line.size());
    return line;
}

void ShardCutter::advance() {
    if (buffer_.empty()) refill();
    is_at_end_ = buffer_.empty();
    fragment_ = take_line();
    // The name of a read must be whole, so a short end of the buffer is joined with what follows.
    while (buffer_.empty() && !fragment_.empty() && fragment_.size() < longest_name &&
           !fragment_.ends_with(scanner_.line_end())) {
        flush_fragments();
        joined_ = std::string{fragment_};
        refill();
        const std::string_view rest = take_line();
        fragment_ = joined_.append(rest);
        if (rest.empty()) break;
    }
    try {
        is_at_end_ ? scanner_.finish()
                   : static_cast<void>(fragment_begins_record_ = scanner_.take(fragment_));
    } catch (const Error& error) {
        throw about(fmt::format("{}, line {}", input_.name(), scanner_.line()), error);
    }
    const bool has_reads = format_ == RecordFormat::fasta || format_ == RecordFormat::fastq;
    fragment_begins_mate_ = !is_at_end_ && fragment_begins_record_ && has_reads && pairs_.is_mate(fragment_);
}

void ShardCutter::add_fragment() {
    if (unhashed_.end() != fragment_.begin()) flush_fragments();
    unhashed_ = {unhashed_.empty() ? fragment_.begin() : unhashed_.begin(), fragment_.end()};
}

void ShardCutter::flush_fragments() {
    if (unhashed_.empty()) return;
    hash_.add(unhashed_);
    if (!is_in_place()) write_all(file_->get(), unhashed_, fs::temp_directory_path());
    unhashed_ = {};
}

Shard ShardCutter::next_shard() {
    Shard shard{.number = ++shards_, .first_record = records_ + 1, .file = file_, .offset = offset_};
    hash_ = Sha256{};
    hash_.add(digest_);
    for (; !is_at_end_; advance()) {
        const bool may_end = fragment_begins_record_ && !(fragment_begins_mate_ && rules_.keeps_pairs);
        if (may_end && shard.records > 0 && (shard.records >= rules_.records || shard.size >= rules_.bytes))
            break;
        if (fragment_begins_record_) ++shard.records;
        shard.size += std::ssize(fragment_);
        add_fragment();
        if (shard.size > limits::shard_bytes)
            fail(ErrorKind::too_large,
                 "{}, line {}: a shard is larger than the limit of 4G: is --format right?", input_.name(),
                 scanner_.line());
    }
    flush_fragments();
    offset_ += shard.size;
    records_ += shard.records;
    shard.digest = digest_ = hash_.finish();
    return shard;
}

void ShardCutter::begin_batch() {
    if (is_in_place()) return;
    file_ = std::make_shared<Fd>(open_temporary_file());
    offset_ = 0;
}

std::vector<Shard> ShardCutter::next_batch() {
    begin_batch();
    std::vector<Shard> batch;
    std::int64_t bytes = 0;
    std::int64_t copied = 0;
    while (!is_at_end() && batch.size() < shards_per_batch && bytes < bytes_per_batch &&
           copied < copied_bytes_per_batch) {
        const Shard& shard = batch.emplace_back(next_shard());
        bytes += shard.size;
        copied += copied_bytes(shard);
    }
    return batch;
}

}  // namespace htcgrid::workflow
