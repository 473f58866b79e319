// Preloaded into a launcher, this shifts its time of day by the seconds in the file $WRONG_CLOCK.
// libfaketime will not do: it also shifts absolute timers on the monotonic clock.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <ctime>

namespace {

long shift() {
    const char* const path = std::getenv("WRONG_CLOCK");
    if (path == nullptr) return 0;
    std::array<char, 32> text{};
    long seconds = 0;
    const int file = ::open(path, O_RDONLY | O_CLOEXEC);
    if (::read(file, text.data(), text.size()) > 0) std::from_chars(text.begin(), text.end(), seconds);
    ::close(file);
    return seconds;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
    const auto status = static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += shift();
    return status;
}

extern "C" time_t time(time_t* result) noexcept {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    if (result != nullptr) *result = now.tv_sec;
    return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
