#pragma once

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid {

/// The directory above the one that holds this program, such as /usr.
[[nodiscard]] inline fs::path installation_prefix() {
    std::error_code ignored;
    return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

[[nodiscard]] inline api::AccountInfo account_info(const Account& account, const fs::path& scratch) {
    return {account.name, account.home, scratch, installation_prefix()};
}

/// Describes this process's own account, for personal mode.
[[nodiscard]] inline api::AccountInfo own_account_info(const Home& home) {
    return account_info(working_account(), home.scratch());
}

}  // namespace htcgrid
