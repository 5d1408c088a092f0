#include "interposer.h"

#include <dlfcn.h>

void *real_function(const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        exit(refuse(2, "the real library has no %s", name));
    return function;
}

bool supply_result(Call call, void *stream) {
    call.kernel = launched_kernel;
    return call_submit(call, stream, device_current()) == CALL_QUEUED;
}
