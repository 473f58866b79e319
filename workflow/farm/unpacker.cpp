#include "workflow/farm/unpacker.hpp"

#define ZLIB_CONST
#include <archive.h>
#include <zlib.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/lazy_library.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t buffer_bytes = 256 * kibibyte;

class GzipReader {
public:
    explicit GzipReader(ByteSource packed) : packed_{std::move(packed)} {
        constexpr int gzip_only = 16;
        if (inflateInit2(&stream_, MAX_WBITS + gzip_only) != Z_OK)
            fail(ErrorKind::internal, "zlib could not be started");
        fetch();
        constexpr std::size_t first_extra_field = 12;
        is_bgzip_ = unread_.starts_with("\x1f\x8b\x08\x04") && unread_.size() > first_extra_field &&
                    unread_.substr(first_extra_field, 2) == "BC";
    }
    GzipReader(const GzipReader&) = delete;
    GzipReader& operator=(const GzipReader&) = delete;
    ~GzipReader() { inflateEnd(&stream_); }

    std::string_view read() {
        for (;;) {
            if (unread_.empty()) fetch();
            const bool is_at_end = unread_.empty() && !is_within_member_;
            if (is_at_end && is_bgzip_ && !was_last_member_empty_)
                refuse("the bgzip data is cut short after {} bytes: its end mark is missing", position());
            if (is_at_end) return {};
            if (const std::string_view piece = unpack(); !piece.empty()) return piece;
        }
    }

private:
    void fetch() {
        unread_ = packed_();
        fetched_ += std::ssize(unread_);
    }

    [[nodiscard]] std::string position() const { return with_commas(fetched_ - std::ssize(unread_)); }

    std::string_view unpack() {
        // Members may follow one another, as bgzip writes them, and zeros may pad the last.
        if (!is_within_member_)
            unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
        if (!is_within_member_ && unread_.empty()) return {};
        stream_.next_in = octets(unread_);
        stream_.avail_in = static_cast<unsigned>(unread_.size());
        stream_.next_out = reinterpret_cast<unsigned char*>(unpacked_.data());
        stream_.avail_out = static_cast<unsigned>(unpacked_.size());
        const int status = inflate(&stream_, Z_NO_FLUSH);
        unread_.remove_prefix(unread_.size() - stream_.avail_in);
        if (status == Z_BUF_ERROR)
            refuse("the gzip data is cut short after {} bytes", position(),
                   Remedy{"copy or download the file again"});
        if (status != Z_OK && status != Z_STREAM_END)
            refuse("the gzip data is damaged before byte {} ({})", position(),
                   stream_.msg == nullptr ? "unknown" : stream_.msg);
        is_within_member_ = status == Z_OK;
        was_last_member_empty_ = stream_.total_out == 0;
        const std::size_t size = unpacked_.size() - stream_.avail_out;
        if (!is_within_member_) inflateReset(&stream_);
        return std::string_view{unpacked_}.substr(0, size);
    }

    ByteSource packed_;
    z_stream stream_{};
    std::string_view unread_;
    std::int64_t fetched_ = 0;
    std::string unpacked_ = std::string(buffer_bytes, '\0');
    bool is_within_member_ = false;
    bool is_bgzip_ = false;  // A bgzip file has small members, so it can be cut short between two.
    bool was_last_member_empty_ = false;
};

/// libarchive is loaded late, since it brings a dozen libraries that no other command needs.
struct ArchiveFunctions {
    decltype(&archive_read_new) create{};
    decltype(&archive_read_free) destroy{};
    decltype(&archive_read_support_filter_xz) support_filter{};
    decltype(&archive_read_support_format_raw) support_raw{};
    decltype(&archive_read_support_format_empty) support_empty{};
    decltype(&archive_read_open) open{};
    decltype(&archive_read_next_header) next_header{};
    decltype(&archive_read_data) read{};
    decltype(&archive_filter_bytes) bytes_taken{};
    decltype(&archive_error_string) error{};

    explicit ArchiveFunctions(std::string_view compression) {
        const LazyLibrary library{"libarchive.so.13"};
        library.find(create, "archive_read_new");
        library.find(destroy, "archive_read_free");
        library.find(support_filter, fmt::format("archive_read_support_filter_{}", compression).c_str());
        library.find(support_raw, "archive_read_support_format_raw");
        library.find(support_empty, "archive_read_support_format_empty");
        library.find(open, "archive_read_open");
        library.find(next_header, "archive_read_next_header");
        library.find(read, "archive_read_data");
        library.find(bytes_taken, "archive_filter_bytes");
        library.find(error, "archive_error_string");
    }
};

class ArchiveReader {
public:
    ArchiveReader(ByteSource packed, std::string_view compression)
        : packed_{std::move(packed)}, compression_{compression}, library_{compression} {
        library_.support_filter(handle_.get());
        library_.support_raw(handle_.get());
        library_.support_empty(handle_.get());
    }

    std::string_view read() {
        if (!std::exchange(is_open_, true)) open();
        const la_ssize_t size =
            is_empty_ ? 0 : library_.read(handle_.get(), unpacked_.data(), unpacked_.size());
        check(size);
        // libarchive takes bytes that begin no further stream for the end, although they may be a damaged
        // one.
        if (size == 0 && (library_.bytes_taken(handle_.get(), -1) < fetched_ || !packed_().empty()))
            refuse_damage("other data follows its end");
        return std::string_view{unpacked_}.substr(0, size);
    }

private:
    void open() {
        check(library_.open(handle_.get(), this, nullptr, fetch, nullptr));
        archive_entry* entry = nullptr;
        const int status = library_.next_header(handle_.get(), &entry);
        check(status);
        is_empty_ = status == ARCHIVE_EOF;
    }

    static la_ssize_t fetch(archive* /*unused*/, void* context, const void** bytes) {
        ArchiveReader& reader = *static_cast<ArchiveReader*>(context);
        try {
            const std::string_view piece = reader.packed_();
            reader.fetched_ += std::ssize(piece);
            *bytes = piece.data();
            return std::ssize(piece);
        } catch (const Error&) {
            reader.read_error_ = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }

    void check(la_ssize_t status) const {
        if (read_error_) std::rethrow_exception(read_error_);
        if (status >= 0) return;
        const char* const cause = library_.error(handle_.get());
        refuse_damage(cause == nullptr ? "unknown" : cause);
    }

    [[noreturn]] void refuse_damage(std::string_view cause) const {
        refuse("the {} data is cut short or damaged ({})", compression_, cause,
               Remedy{"copy or download the file again"});
    }

    ByteSource packed_;
    std::string compression_;
    ArchiveFunctions library_;
    std::unique_ptr<archive, decltype(&archive_read_free)> handle_{library_.create(), library_.destroy};
    std::string unpacked_ = std::string(buffer_bytes, '\0');
    std::int64_t fetched_ = 0;
    std::exception_ptr read_error_;
    bool is_open_ = false;
    bool is_empty_ = false;
};

}  // namespace

std::string_view compression_of(std::string_view beginning) {
    if (beginning.starts_with("\x1f\x8b")) return "gzip";
    if (beginning.starts_with("\xfd\x37zXZ")) return "xz";
    // pzstd begins its files with a frame that is to be skipped.
    if (beginning.starts_with("\x28\xb5\x2f\xfd") || beginning.starts_with("\x50\x2a\x4d\x18")) return "zstd";
    if (!beginning.starts_with("BZh") || beginning.size() < 10) return "";
    // After the block size comes the mark of a block, or of the end.
    return beginning.substr(4, 6) == "1AY&SY" || beginning.substr(4, 6) == "\x17rE8P\x90" ? "bzip2" : "";
}

std::string_view without_compression_suffix(std::string_view name) {
    for (const std::string_view suffix : {".gz", ".bgz", ".bz2", ".xz", ".zst"}) {
        if (lower_case(name).ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
    }
    return name;
}

ByteSource unpack_gzip(ByteSource packed) {
    return [reader = std::make_shared<GzipReader>(std::move(packed))] { return reader->read(); };
}

ByteSource unpack_with_libarchive(ByteSource packed, std::string_view compression) {
    return
        [reader = std::make_shared<ArchiveReader>(std::move(packed), compression)] { return reader->read(); };
}

}  // namespace htcgrid::workflow
