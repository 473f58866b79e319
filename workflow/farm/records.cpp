#include "workflow/farm/records.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

std::int64_t letters_in(std::string_view fragment) {
    return static_cast<std::int64_t>(fragment.find_last_not_of(" \t\r\n") + 1);
}

}  // namespace

RecordFormat guess_format(std::string_view beginning, std::string_view name) {
    const std::string plain_name = replace_all(lower_case(name), ".gz", "");
    const auto is_named = [&](std::initializer_list<std::string_view> endings) {
        return std::ranges::any_of(endings,
                                   [&](std::string_view ending) { return plain_name.ends_with(ending); });
    };
    if (trim(beginning).starts_with('>')) return RecordFormat::fasta;
    if (trim(beginning).starts_with('@') || is_named({".fq", ".fastq"})) return RecordFormat::fastq;
    return is_named({".fa", ".faa", ".fna", ".fasta"}) ? RecordFormat::fasta : RecordFormat::lines;
}

bool PairFinder::is_mate(std::string_view header) {
    const std::string_view name = header.substr(0, header.find_first_of(" \t\r\n"));
    const std::string_view first = first_name_;
    // SRR1.1 and SRR1.2 are two single reads, and SRR1.7.1 and SRR1.7.2 are a pair.
    const bool has_dots = name.ends_with(".2") && first.ends_with(".1") && std::ranges::count(name, '.') > 1;
    const bool has_numbers = has_dots || (name.ends_with("/2") && first.ends_with("/1"));
    const std::size_t suffix = has_numbers ? 2 : 0;
    const bool is_second = name.substr(0, name.size() - suffix) == first.substr(0, first.size() - suffix);
    first_name_ = is_second ? "" : name;
    return is_second;
}

bool RecordScanner::take(std::string_view fragment) {
    const bool starts_line = std::exchange(is_at_line_start_, fragment.ends_with(line_end_));
    if (starts_line) ++line_;
    if (format_ != RecordFormat::fastq)
        return starts_line && (format_ == RecordFormat::lines || fragment.starts_with('>'));
    const bool begins_record = starts_line && begin_fastq_line(fragment);
    if (field_ == Field::sequence) bases_ += letters_in(fragment);
    if (field_ == Field::quality) scores_ += letters_in(fragment);
    if (is_at_line_start_) end_fastq_line();
    return begins_record;
}

bool RecordScanner::begin_fastq_line(std::string_view fragment) {
    if (field_ == Field::sequence && fragment.starts_with('@'))
        refuse("the FASTQ record before this has no + line");
    if (field_ == Field::sequence && fragment.starts_with('+')) field_ = Field::plus;
    if (field_ != Field::between || letters_in(fragment) == 0) return false;
    if (!fragment.starts_with('@'))
        refuse("a FASTQ record starts with @, and this is {}; for other text, add --format lines",
               quote(trim(fragment)));
    field_ = Field::header;
    sequence_lines_ = bases_ = scores_ = 0;
    return true;
}

void RecordScanner::end_fastq_line() {
    if (field_ == Field::sequence) ++sequence_lines_;
    if (field_ == Field::header) field_ = Field::sequence;
    if (field_ == Field::plus) {
        field_ = bases_ == 0 ? Field::between : Field::quality;
    } else if (field_ == Field::quality && scores_ == bases_) {
        field_ = Field::between;
    } else if (field_ == Field::quality && (scores_ > bases_ || sequence_lines_ == 1)) {
        refuse("the FASTQ record has {} and {}", count_of(bases_, "base"),
               count_of(scores_, "quality score"));
    }
}

void RecordScanner::finish() {
    if (format_ != RecordFormat::fastq) return;
    if (!std::exchange(is_at_line_start_, true)) end_fastq_line();
    if (field_ != Field::between) refuse("the input ends within a FASTQ record");
}

}  // namespace htcgrid::workflow
