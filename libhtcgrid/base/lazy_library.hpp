#pragma once

#include <dlfcn.h>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid {

/// A shared library that is loaded only by the commands that use it, so that the others start sooner.
class LazyLibrary {
public:
    explicit LazyLibrary(const char* file) : file_{file}, handle_{::dlopen(file, RTLD_LAZY)} {}

    template <class Pointer>
    void find(Pointer& function, const char* name) const {
        // NOLINTNEXTLINE(*-reinterpret-cast): dlsym knows no types.
        function = handle_ == nullptr ? nullptr : reinterpret_cast<Pointer>(::dlsym(handle_, name));
        if (function == nullptr) refuse("this needs {}, which is not installed", file_);
    }

private:
    const char* file_;
    void* handle_;
};

}  // namespace htcgrid
