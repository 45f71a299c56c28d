/* What libFuzzer calls. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static FuzzTarget *target;
    if (!target)
        target = fuzz_begin();
    target(bytes, size);
    return 0;
}
