// Cuts the input into shards of whole records. The same input always gives the same shards.
#pragma once

#include <memory>
#include <vector>

#include "libhtcgrid/base/crypto.hpp"
#include "workflow/farm/input.hpp"
#include "workflow/farm/records.hpp"

namespace htcgrid::workflow {

struct CuttingRules {
    std::optional<RecordFormat> format;
    /// A shard ends with the record that reaches either of these limits, or with its mate.
    std::int64_t records = 0;
    std::int64_t bytes = 0;
    int header_lines = 0;
    /// Release 0.1.0 let a shard end between two mates. A farm that it began must be cut as it was then.
    bool keeps_pairs = true;
    bool may_read_in_place = false;  ///< Whether the nodes are thought to see the input.
};

struct Shard {
    std::int64_t number = 0;  ///< Shards and records are numbered from 1.
    std::int64_t first_record = 0;
    std::int64_t records = 0;
    std::string digest;  ///< A digest of the input up to the end of this shard.
    /// The records are in this file, which is the input itself or a temporary file without a name.
    std::shared_ptr<const Fd> file;
    std::int64_t offset = 0;
    std::int64_t size = 0;

    /// Returns at most `most` bytes of the records, from `position` on.
    [[nodiscard]] std::string read(std::int64_t position, std::int64_t most) const;
};

class ShardCutter {
public:
    ShardCutter(const std::string& path, const CuttingRules& rules);

    /// Returns as many shards as are submitted together, or none at the end of the input.
    [[nodiscard]] std::vector<Shard> next_batch();

    [[nodiscard]] const Input& input() const { return input_; }
    /// Its format is always set.
    [[nodiscard]] const CuttingRules& rules() const { return rules_; }
    /// The lines that come before the records of every shard.
    [[nodiscard]] const std::string& header() const { return header_; }
    /// Whether the shards' offsets are those of the input's own file.
    [[nodiscard]] bool is_in_place() const { return rules_.may_read_in_place && input_.place(); }
    /// How many bytes the gateway holds for this shard until its result is merged.
    [[nodiscard]] std::int64_t copied_bytes(const Shard& shard) const {
        return std::ssize(header_) + (is_in_place() ? 0 : shard.size);
    }
    /// A header without records still makes one shard.
    [[nodiscard]] bool is_at_end() const { return is_at_end_ && (shards_ > 0 || header_.empty()); }
    [[nodiscard]] std::int64_t shards() const { return shards_; }

private:
    void refill();
    [[nodiscard]] std::string_view take_line();
    /// Moves `fragment_` on to the next line, or to as much of it as the buffer holds.
    void advance();
    void read_header();
    void begin_batch();
    /// Adds `fragment_` to the shard. Neighbouring fragments are hashed and copied together, which is
    /// quicker.
    void add_fragment();
    void flush_fragments();
    Shard next_shard();

    Input input_;
    CuttingRules rules_;
    RecordFormat format_ = RecordFormat::lines;
    RecordScanner scanner_{format_};
    std::string_view buffer_;
    std::string_view fragment_;  ///< This text has been scanned, but is in no shard yet.
    bool fragment_begins_record_ = false;
    bool fragment_begins_mate_ = false;
    PairFinder pairs_;
    std::string joined_;  ///< It holds a line that began in one piece of the input and ends in the next.
    bool is_at_end_ = false;
    std::string header_;

    std::shared_ptr<const Fd> file_;
    std::int64_t offset_ = 0;    ///< Where the next shard begins in `file_`.
    std::string_view unhashed_;  ///< These bytes belong to the shard that is being cut.
    Sha256 hash_;
    std::int64_t shards_ = 0;
    std::int64_t records_ = 0;
    std::string digest_;
};

}  // namespace htcgrid::workflow
