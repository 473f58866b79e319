// Finds where records begin. It does no I/O and buffers no line, since one may hold a whole chromosome.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid::workflow {

enum class RecordFormat { fasta, fastq, lines, csv };

/// Tells the format from the file's first bytes and its name. Throws if cutting it into lines might split its
/// records.
[[nodiscard]] RecordFormat format_of(std::string_view beginning, std::string_view name, bool has_header);

/// Recognises the second read of each pair in an interleaved file. It has the name of the first, but for a
/// final /1 and /2, or .1 and .2 after another number.
class PairFinder {
public:
    /// Takes the first line of each record in turn. Returns whether it is the mate of the one before.
    bool is_mate(std::string_view header);

private:
    std::string first_name_;  ///< It is empty after a pair.
};

class RecordScanner {
public:
    explicit RecordScanner(RecordFormat format, char line_end = '\n')
        : format_{format}, line_end_{line_end} {}

    [[nodiscard]] char line_end() const { return line_end_; }

    /// Takes the next fragment of a line, with the newline if it is the last fragment. Returns whether a
    /// record begins with it. Throws if a FASTQ record is malformed.
    bool take(std::string_view fragment);
    /// Call this at the end of the input. Throws if that is within a FASTQ record.
    void finish();

    /// Returns the line number of the last fragment.
    [[nodiscard]] std::int64_t line() const { return line_; }

private:
    enum class Field { between, header, sequence, plus, quality };
    enum class Cell { start, plain, quoted };

    void scan_csv(std::string_view fragment);
    bool begin_fastq_line(std::string_view fragment);
    void end_fastq_line();

    RecordFormat format_;
    char line_end_;
    std::int64_t line_ = 0;
    bool is_at_line_start_ = true;

    Cell cell_ = Cell::start;
    Field field_ = Field::between;
    std::int64_t sequence_lines_ = 0;
    std::int64_t bases_ = 0;
    std::int64_t scores_ = 0;
};

}  // namespace htcgrid::workflow

template <>
struct htcgrid::Names<htcgrid::workflow::RecordFormat> {
    static constexpr std::array words{"fasta", "fastq", "lines", "csv"};
};
