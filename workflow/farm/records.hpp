// Where records begin. No I/O, and no line is held, since one may be a chromosome long.
#pragma once

#include <cstdint>
#include <string_view>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid::workflow {

enum class RecordFormat { fasta, fastq, lines };

/// By the file's first bytes, and for old FASTA files with ; comments by its name.
[[nodiscard]] RecordFormat guess_format(std::string_view beginning, std::string_view name);

class RecordScanner {
public:
    explicit RecordScanner(RecordFormat format, char line_end = '\n')
        : format_{format}, line_end_{line_end} {}

    [[nodiscard]] char line_end() const { return line_end_; }

    /// Takes the next part of a line, with the newline if that is the last part. Says whether a record begins
    /// with it. Throws if a FASTQ record is malformed.
    bool take(std::string_view part);
    /// The input has ended.
    void finish();

    /// Of the last part.
    [[nodiscard]] std::int64_t line() const { return line_; }

private:
    enum class Field { between, header, sequence, plus, quality };

    bool begin_fastq_line(std::string_view part);
    void end_fastq_line();

    RecordFormat format_;
    char line_end_;
    std::int64_t line_ = 0;
    bool is_at_line_start_ = true;

    Field field_ = Field::between;
    std::int64_t sequence_lines_ = 0;
    std::int64_t bases_ = 0;
    std::int64_t scores_ = 0;
};

}  // namespace htcgrid::workflow

template <>
struct htcgrid::Names<htcgrid::workflow::RecordFormat> {
    static constexpr std::array words{"fasta", "fastq", "lines"};
};
