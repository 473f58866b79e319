#pragma once

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid {

[[nodiscard]] inline api::AccountInfo account_info(const Account& account, const fs::path& scratch) {
    std::error_code ignored;
    const fs::path location = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
    return {account.name, account.home, scratch, location};
}

/// Describes this process's own account, for personal mode.
[[nodiscard]] inline api::AccountInfo own_account_info(const Home& home) {
    return account_info(working_account(), home.scratch());
}

}  // namespace htcgrid
