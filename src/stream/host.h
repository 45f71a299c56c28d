/* This machine and its kernel, described as a recording needs them. */
#pragma once

#include "perfdata/header.h"

/* Fills in the header's names and counts for the machine. */
void host_describe(Header *header);

BuildId host_kernel_build_id(void);

/* Appends map records for the kernel and its modules. `known` is a set of strings, which it owns,
 * that remembers the modules. */
void host_describe_kernel(const Event *event, GHashTable *known, GByteArray *out);

/* The same for the modules that have been loaded since. */
void host_describe_new_modules(const Event *event, uint64_t time, GHashTable *known,
                               GByteArray *out);
