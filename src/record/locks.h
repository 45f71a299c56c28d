/* `record --locks`: who waited for which lock, and who held a mutex meanwhile. */
#pragma once

#include "record/collection.h"

/* Waits of fewer nanoseconds than `threshold` are left out. */
Listener *locks_listener_new(uint64_t threshold);
