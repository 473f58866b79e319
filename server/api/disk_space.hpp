#pragma once

namespace htcgrid::server {

/// The disk of a database that the gateway runs itself. It is thread-safe.
class DiskSpace {
public:
    DiskSpace() = default;
    DiskSpace(const DiskSpace&) = delete;
    DiskSpace& operator=(const DiskSpace&) = delete;
    virtual ~DiskSpace() = default;

    /// Measures the free space now.
    [[nodiscard]] virtual bool is_full() = 0;
    /// If the disk is full, gives the database room for a while. This is for requests that free space.
    virtual void lend_room() = 0;
};

}  // namespace htcgrid::server
