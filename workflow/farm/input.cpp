#include "workflow/farm/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::int64_t buffer_bytes = 256 * kibibyte;

void refuse_other_encodings(std::string_view start) {
    constexpr auto known =
        std::to_array<std::pair<std::string_view, const char*>>({{"BZh91AY", "bzip2 -dc"},
                                                                 {"\xfd"
                                                                  "7zXZ",
                                                                  "xz -dc"},
                                                                 {"\x28\xb5\x2f\xfd", "zstd -dc"},
                                                                 {"PK\x03\x04", "unzip -p"},
                                                                 {"\xff\xfe", "iconv -f UTF-16"},
                                                                 {"\xfe\xff", "iconv -f UTF-16"}});
    for (const auto& [mark, remedy] : known) {
        if (start.starts_with(mark))
            refuse("it is neither plain text nor gzip: pipe it through '{}' into 'htcgrid farm -i -'",
                   remedy);
    }
}

}  // namespace

Input::Input(const std::string& path)
    : name_{path == "-" ? "standard input" : printable(path)},
      file_{path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY)} {
    if (struct stat status{}; ::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode))
        size_ = status.st_size;
    fetch();
    if (!unread_.starts_with("\x1f\x8b")) return;
    constexpr std::size_t first_extra_field = 12;
    is_bgzip_ = unread_.starts_with("\x1f\x8b\x08\x04") && unread_.size() > first_extra_field &&
                unread_.substr(first_extra_field, 2) == "BC";
    gzip_ = {new z_stream{}, [](z_stream* stream) {
                 inflateEnd(stream);
                 delete stream;
             }};
    constexpr int gzip_only = 16;
    if (inflateInit2(gzip_.get(), MAX_WBITS + gzip_only) != Z_OK)
        fail(ErrorKind::internal, "zlib could not be started");
    unpacked_.resize(buffer_bytes);
}

std::int64_t Input::position() const {
    return fetched_ - std::ssize(unread_);
}

std::string Input::stamp() const {
    struct stat status{};
    if (!size_ || ::fstat(file_.get(), &status) != 0) return "";
    return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void Input::fetch() {
    unread_ = stored_ = read_up_to(file_.get(), buffer_bytes, name_);
    fetched_ += std::ssize(stored_);
}

std::string_view Input::unpack() {
    // Members may follow one another, as bgzip writes them, and zeros may pad the last.
    if (!is_within_member_) unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
    if (!is_within_member_ && unread_.empty()) return {};
    z_stream& stream = *gzip_;
    stream.next_in = octets(unread_);
    stream.avail_in = static_cast<unsigned>(unread_.size());
    stream.next_out = reinterpret_cast<unsigned char*>(unpacked_.data());
    stream.avail_out = static_cast<unsigned>(unpacked_.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    unread_.remove_prefix(unread_.size() - stream.avail_in);
    if (status == Z_BUF_ERROR)
        refuse("the gzip data is cut short after {} bytes: copy or download the file again",
               with_commas(position()));
    if (status != Z_OK && status != Z_STREAM_END)
        refuse("the gzip data is damaged before byte {} ({})", with_commas(position()),
               stream.msg == nullptr ? "unknown" : stream.msg);
    is_within_member_ = status == Z_OK;
    was_last_member_empty_ = stream.total_out == 0;
    if (!is_within_member_) inflateReset(&stream);
    return std::string_view{unpacked_}.substr(0, unpacked_.size() - stream.avail_out);
}

std::string_view Input::next_piece() {
    for (;;) {
        if (unread_.empty()) fetch();
        if (is_bgzip_ && unread_.empty() && !is_within_member_ && !was_last_member_empty_)
            refuse("the bgzip data is cut short after {} bytes: its end mark is missing",
                   with_commas(position()));
        if (!gzip_ || (unread_.empty() && !is_within_member_)) return std::exchange(unread_, {});
        if (const std::string_view piece = unpack(); !piece.empty()) return piece;
    }
}

std::string_view Input::read() {
    const std::string_view piece = next_piece();
    if (std::exchange(has_begun_, true)) return piece;
    refuse_other_encodings(piece);
    return piece.substr(piece.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace htcgrid::workflow
