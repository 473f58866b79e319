// Cuts the input into shards of whole records. The same input always gives the same shards and batches.
#pragma once

#include <vector>

#include "workflow/farm/input.hpp"
#include "workflow/farm/records.hpp"

namespace htcgrid::workflow {

/// A shard ends with the record that reaches either of these limits, or with its mate.
struct ShardSize {
    std::int64_t records = 0;
    std::int64_t bytes = 0;
};

/// A temporary file that has no name, so that nothing is left of it whatever happens.
class Spool {
public:
    Spool();
    void append(std::string_view bytes);
    [[nodiscard]] std::int64_t size() const { return size_; }
    [[nodiscard]] std::string read(std::int64_t offset, std::int64_t size);

private:
    void flush();

    fs::path directory_;
    Fd file_;
    std::string unwritten_;
    std::int64_t size_ = 0;
};

struct Shard {
    std::int64_t number = 0;  ///< Shards and records are numbered from 1.
    std::int64_t first_record = 0;
    std::int64_t records = 0;
    std::string digest;  ///< A digest of the input up to the end of this shard.
    std::shared_ptr<Spool> spool;
    std::int64_t offset = 0;
    std::int64_t size = 0;

    /// Returns the shard's bytes from `position` on, at most limits::file_piece_bytes of them.
    [[nodiscard]] std::string piece_at(std::int64_t position) const;
};

class ShardCutter {
public:
    ShardCutter(const std::string& path, std::optional<RecordFormat> format, ShardSize size);

    /// Lets a shard end between two mates, as release 0.1.0 did. A farm that it began must be cut as it was
    /// then.
    void split_pairs() { keeps_pairs_ = false; }

    /// Returns the shards for one job, or none at the end of the input.
    [[nodiscard]] std::vector<Shard> next_batch();

    [[nodiscard]] const Input& input() const { return input_; }
    [[nodiscard]] RecordFormat format() const { return format_; }
    [[nodiscard]] bool is_at_end() const { return is_at_end_; }
    [[nodiscard]] std::int64_t shards() const { return shards_; }

private:
    void refill();
    [[nodiscard]] std::string_view take_line();
    /// Moves `fragment_` on to the next line, or to as much of it as the buffer holds.
    void advance();
    Shard next_shard(const std::shared_ptr<Spool>& spool);

    Input input_;
    ShardSize size_;
    RecordFormat format_ = RecordFormat::lines;
    RecordScanner scanner_{format_};
    std::string_view buffer_;
    std::string_view fragment_;  ///< This text has been scanned, but is in no shard yet.
    bool fragment_begins_record_ = false;
    bool fragment_begins_mate_ = false;
    PairFinder pairs_;
    bool keeps_pairs_ = true;
    std::string joined_;  ///< It holds a line that began in one piece of the input and ends in the next.
    bool is_at_end_ = false;
    std::int64_t shards_ = 0;
    std::int64_t records_ = 0;
    std::string digest_;
};

}  // namespace htcgrid::workflow
