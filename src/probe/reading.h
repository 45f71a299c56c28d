/* The kernel's instruction for reading a value that has been reached, by its type or a cast. */
#pragma once

#include "probe/access.h"
#include "probe/fetch.h"

/* Both fill in all of `fetch` but its name. `cast` may be NULL. */
bool reading_of_value(Access *access, const char *cast, Fetch *fetch, GError **error);

/* `source` is in the kernel's own syntax. */
bool reading_of_raw(const Cpu *cpu, const char *source, const char *cast, Fetch *fetch,
                    GError **error);
