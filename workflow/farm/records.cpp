#include "workflow/farm/records.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/farm/unpacker.hpp"

namespace htcgrid::workflow {
namespace {

std::int64_t letters_in(std::string_view fragment) {
    return static_cast<std::int64_t>(fragment.find_last_not_of(" \t\r\n") + 1);
}

bool is_sequence(std::string_view line) {
    const auto is_residue = [](unsigned char letter) {
        return std::isalpha(letter) != 0 || letter == '*' || letter == '-';
    };
    return !trim(line).empty() && std::ranges::all_of(trim(line), is_residue);
}

/// Returns what makes it doubtful that each line of this text is a record, if anything does.
std::string_view doubt_about_lines(std::string_view beginning) {
    if (beginning.find('\0') != std::string_view::npos) return "it is not text";
    const std::vector<std::string_view> lines = split(beginning, '\n');
    for (const std::string_view start : {"LOCUS ", "ID   ", "# STOCKHOLM", "HMMER3/", "<?xml"}) {
        if (trim(beginning).starts_with(start)) return "its records seem to have several lines";
    }
    if (trim(lines.front()) == "[" || trim(lines.front()) == "{")
        return "it seems to be JSON, and not JSON Lines";
    for (std::size_t at = 0; at < lines.size(); ++at) {
        if (trim(lines[at]) == "$$$$" || trim(lines[at]) == "M  END")
            return "its records seem to have several lines";
        if (at + 1 == lines.size() || !is_sequence(lines[at + 1])) continue;
        if (lines[at].starts_with('>')) return "it has FASTA records, but does not begin with one";
        if (lines[at].starts_with('@') && at + 2 < lines.size() && lines[at + 2].starts_with('+'))
            return "it has FASTQ records, but does not begin with one";
    }
    return "";
}

[[noreturn]] void refuse_unclear(std::string_view doubt) {
    refuse("its format is unclear, since {}", doubt,
           Remedy{"convert it, or give --format: fasta, fastq, csv or lines"});
}

}  // namespace

RecordFormat format_of(std::string_view beginning, std::string_view name, bool has_header) {
    const std::string plain_name = lower_case(without_compression_suffix(name));
    const auto is_named = [&](std::initializer_list<std::string_view> endings) {
        return std::ranges::any_of(endings,
                                   [&](std::string_view ending) { return plain_name.ends_with(ending); });
    };
    if (trim(beginning).starts_with('>')) return RecordFormat::fasta;
    if (is_named({".csv"}) && beginning.find('\0') == std::string_view::npos) return RecordFormat::csv;
    // A table with tabs has no quoting, and a quote in it is plain text.
    if (has_header)
        return beginning.find('\t') == std::string_view::npos ? RecordFormat::csv : RecordFormat::lines;
    if (beginning.starts_with("@HD\t") || beginning.starts_with("@SQ\t"))
        refuse("it is SAM, whose header each shard needs",
               Remedy{"give the number of its lines with --header"});
    if (trim(beginning).starts_with('@') || is_named({".fq", ".fastq"})) return RecordFormat::fastq;
    if (is_named({".fa", ".faa", ".fna", ".fasta"}) && !trim(beginning).empty()) {
        // An old FASTA file may begin with comments.
        if (beginning.find("\n>") != std::string_view::npos) return RecordFormat::fasta;
        refuse_unclear("it is named like FASTA and has no line that begins with >");
    }
    if (const std::string_view doubt = doubt_about_lines(beginning); !doubt.empty()) refuse_unclear(doubt);
    return RecordFormat::lines;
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
    if (format_ == RecordFormat::csv) {
        const bool begins_row = starts_line && cell_ != Cell::quoted;
        scan_csv(fragment);
        return begins_row;
    }
    if (format_ != RecordFormat::fastq)
        return starts_line && (format_ == RecordFormat::lines || fragment.starts_with('>'));
    const bool begins_record = starts_line && begin_fastq_line(fragment);
    if (field_ == Field::sequence) bases_ += letters_in(fragment);
    if (field_ == Field::quality) scores_ += letters_in(fragment);
    if (is_at_line_start_) end_fastq_line();
    return begins_record;
}

/// A quote counts only at the start of a cell, and a doubled quote closes the cell and opens it again.
void RecordScanner::scan_csv(std::string_view fragment) {
    for (const char letter : fragment) {
        if (cell_ == Cell::quoted) {
            if (letter == '"') cell_ = Cell::start;
        } else if (letter == '"' && cell_ == Cell::start) {
            cell_ = Cell::quoted;
        } else {
            const bool ends_cell = letter == ',' || letter == ';' || letter == '\t' || letter == line_end_;
            cell_ = ends_cell ? Cell::start : Cell::plain;
        }
    }
}

bool RecordScanner::begin_fastq_line(std::string_view fragment) {
    if (field_ == Field::sequence && fragment.starts_with('@'))
        refuse("the FASTQ record before this has no + line");
    if (field_ == Field::sequence && fragment.starts_with('+')) field_ = Field::plus;
    if (field_ != Field::between || letters_in(fragment) == 0) return false;
    if (!fragment.starts_with('@'))
        refuse("a FASTQ record starts with @, and this is {}", quote(trim(fragment)),
               Remedy{"for other text, add --format lines"});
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
    if (cell_ == Cell::quoted)
        refuse("the input ends within a quoted cell", Remedy{"if it has no quoting, add --format lines"});
    if (format_ != RecordFormat::fastq) return;
    if (!std::exchange(is_at_line_start_, true)) end_fastq_line();
    if (field_ != Field::between) refuse("the input ends within a FASTQ record");
}

}  // namespace htcgrid::workflow
