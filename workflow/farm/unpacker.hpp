// Unpacks a compressed input, and notices if it is cut short or damaged.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace htcgrid::workflow {

/// Returns the next bytes, which are valid until the next call, or none at the end.
using ByteSource = std::function<std::string_view()>;

/// Returns the name of the compression with which a file begins: gzip, bzip2, xz, zstd, or none.
[[nodiscard]] std::string_view compression_of(std::string_view beginning);

/// Returns the name without a final .gz, .bz2, .xz or .zst.
[[nodiscard]] std::string_view without_compression_suffix(std::string_view name);

/// Reads gzip with zlib, because libarchive does not check its CRC.
[[nodiscard]] ByteSource unpack_gzip(ByteSource packed);
/// Reads bzip2, xz or zstd.
[[nodiscard]] ByteSource unpack_with_libarchive(ByteSource packed, std::string_view compression);

}  // namespace htcgrid::workflow
