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
constexpr std::int64_t bytes_per_batch = 4 * mebibyte;

}  // namespace

Spool::Spool() : directory_{fs::temp_directory_path()} {
    const TemporaryFile name{directory_ / ("htcgrid-" + random_token())};
    file_ = open_file(name.path(), O_RDWR | O_CREAT | O_EXCL | O_APPEND);
}

void Spool::append(std::string_view bytes) {
    unwritten_ += bytes;
    size_ += std::ssize(bytes);
    if (std::ssize(unwritten_) > 256 * kibibyte) flush();
}

void Spool::flush() {
    write_all(file_.get(), unwritten_, directory_);
    unwritten_.clear();
}

std::string Spool::read(std::int64_t offset, std::int64_t size) {
    flush();
    ::lseek(file_.get(), offset, SEEK_SET);
    return read_up_to(file_.get(), size, directory_);
}

std::string Shard::piece_at(std::int64_t position) const {
    return spool->read(offset + position, std::min(size - position, limits::file_piece_bytes));
}

ShardCutter::ShardCutter(const std::string& path, std::optional<RecordFormat> format, ShardSize size)
    : input_{path}, size_{size} {
    refill();
    format_ = format.value_or(guess_format(buffer_, path));
    const bool has_old_mac_lines =
        buffer_.find('\n') == std::string_view::npos && buffer_.find('\r') != std::string_view::npos;
    scanner_ = RecordScanner{format_, has_old_mac_lines ? '\r' : '\n'};
    advance();
}

void ShardCutter::refill() {
    try {
        buffer_ = input_.read();
    } catch (const Error& error) {
        const std::string place = scanner_.line() == 0 ? "" : fmt::format(", after line {}", scanner_.line());
        fail(error.kind(), "{}{}: {}", input_.name(), place, error.what());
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
        refuse("{}, line {}: {}", input_.name(), scanner_.line(), error.what());
    }
    fragment_begins_mate_ =
        !is_at_end_ && fragment_begins_record_ && format_ != RecordFormat::lines && pairs_.is_mate(fragment_);
}

Shard ShardCutter::next_shard(const std::shared_ptr<Spool>& spool) {
    Shard shard{.number = ++shards_, .first_record = records_ + 1, .spool = spool, .offset = spool->size()};
    Sha256 digest;
    digest.add(digest_);
    for (; !is_at_end_; advance()) {
        const bool may_end = fragment_begins_record_ && !(fragment_begins_mate_ && keeps_pairs_);
        if (may_end && shard.records > 0 && (shard.records >= size_.records || shard.size >= size_.bytes))
            break;
        if (fragment_begins_record_) ++shard.records;
        shard.size += std::ssize(fragment_);
        digest.add(fragment_);
        spool->append(fragment_);
        if (shard.size > limits::shard_bytes)
            fail(ErrorKind::too_large,
                 "{}, line {}: a shard is larger than the limit of 4G: is --format right?", input_.name(),
                 scanner_.line());
    }
    records_ += shard.records;
    shard.digest = digest_ = digest.finish();
    return shard;
}

std::vector<Shard> ShardCutter::next_batch() {
    std::vector<Shard> batch;
    const auto spool = std::make_shared<Spool>();
    while (!is_at_end_ && batch.size() < shards_per_batch && spool->size() < bytes_per_batch)
        batch.push_back(next_shard(spool));
    return batch;
}

}  // namespace htcgrid::workflow
