#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid {

/// A lock that says which process has a role. The kernel drops it when that process dies, so it is
/// never stale. It also drops it if the holder opens and closes the file again, as `holder` does.
class RoleLock {
public:
    struct Holder {
        pid_t pid = 0;
    };

    [[nodiscard]] static std::optional<RoleLock> try_take(const fs::path& path);
    [[nodiscard]] static std::optional<Holder> holder(const fs::path& path);

    /// Whether somebody has deleted the file, as with `rm -r` of the home.
    [[nodiscard]] bool is_orphaned() const;

private:
    explicit RoleLock(Fd file) : file_{std::move(file)} {}
    Fd file_;
};

}  // namespace htcgrid
