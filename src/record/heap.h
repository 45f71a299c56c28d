/* `record --heap`: what was allocated, what was in use at the peak, and what was never freed. */
#pragma once

#include "record/collection.h"

enum {
    HEAP_EXACT = 0,
    HEAP_DEFAULT_INTERVAL = 64 * 1024,
};

/* `interval` is the mean of bytes between samples, or HEAP_EXACT. */
Listener *heap_listener_new(uint64_t interval);
