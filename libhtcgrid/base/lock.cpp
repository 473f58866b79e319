#include "libhtcgrid/base/lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

std::optional<RoleLock> RoleLock::try_take(const fs::path& path) {
    Fd file = open_file(path, O_RDWR | O_CREAT);
    struct flock whole_file{};
    whole_file.l_type = F_WRLCK;
    if (::fcntl(file.get(), F_SETLK, &whole_file) != 0) {
        if (errno == EAGAIN || errno == EACCES) return std::nullopt;
        fail_on_file("lock", path);
    }
    // The name only improves a message, so a full disk must not keep anybody from the lock.
    if (::ftruncate(file.get(), 0) == 0) static_cast<void>(try_write(file.get(), host_name()));
    return RoleLock{std::move(file)};
}

std::optional<RoleLock::Holder> RoleLock::holder(const fs::path& path) {
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    struct flock whole_file{};
    whole_file.l_type = F_WRLCK;
    if (!file || ::fcntl(file.get(), F_GETLK, &whole_file) != 0 || whole_file.l_type == F_UNLCK) {
        return std::nullopt;
    }
    return Holder{whole_file.l_pid};
}

bool RoleLock::is_orphaned() const {
    struct stat status{};
    return ::fstat(file_.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace htcgrid
