/* What the files that follow the heap share. */
#pragma once

#include "collector/collector.h"

#pragma GCC visibility push(hidden)

extern bool heap_is_exact;

/* Whether a call from this address is the allocator's own, and so not the program's. */
bool heap_is_allocators_call(const void *return_address);
/* The thread jumps, and so is no longer in a call of the allocator. */
void heap_leave_allocator(void);
/* Whether the function is in the library that malloc is forwarded to. */
bool heap_is_in_allocator(const void *function);

void heap_await_exit(bool by_fork);
void heap_end_process(Thread *thread);

#pragma GCC visibility pop
