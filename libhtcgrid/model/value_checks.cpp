#include "libhtcgrid/model/value_checks.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

void check_count(std::int64_t count, std::int64_t limit, std::string_view what) {
    if (count <= limit) return;
    fail(ErrorKind::too_large, "the job has {} {}, and the limit is {}", with_commas(count), what,
         with_commas(limit), Remedy{"split it up"});
}

void check_bytes(std::string_view bytes, std::int64_t limit, std::string_view what) {
    if (std::ssize(bytes) > limit) {
        fail(ErrorKind::too_large, "{} is {} bytes long, and the limit is {}", what,
             with_commas(std::ssize(bytes)), with_commas(limit), Remedy{"shorten it"});
    }
    if (bytes.find('\0') != std::string_view::npos) {
        refuse("{} holds a NUL byte, which no program can be given", what, Remedy{"remove it"});
    }
}

void check_label(std::string_view label, std::string_view what) {
    check_bytes(label, limits::label_bytes, what);
    if (!is_utf8(label)) refuse("{} {} is not UTF-8 text", what, quote(label), Remedy{"choose another"});
}

void check_between(std::int64_t value, std::int64_t least, std::int64_t most, std::string_view what) {
    if (value >= least && value <= most) return;
    refuse("{} must be between {} and {}, not {}", what, with_commas(least), with_commas(most), value);
}

}  // namespace htcgrid
