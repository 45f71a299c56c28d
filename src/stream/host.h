/* This machine and its kernel, described as a recording needs them. */
#pragma once

#include "perfdata/header.h"

/* Fills in the header's names and counts for the machine. */
void host_describe(Header *header);

BuildId host_kernel_build_id(void);

/* Appends map records for the kernel and its modules. */
void host_describe_kernel(const Event *event, GByteArray *out);
