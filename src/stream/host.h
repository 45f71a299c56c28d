/* This machine and its kernel, described as a recording needs them. */
#pragma once

#include "perfdata/header.h"

/* Fills in the header's names and counts for the machine. */
void host_describe(Header *header);

/* In nanoseconds. */
uint64_t host_clock(clockid_t clock);

BuildId host_kernel_build_id(void);

/* Empty if no such module is loaded. */
BuildId host_module_build_id(const char *name);

typedef struct {
    char name[64];
    uint64_t start;
    uint32_t size;
} HostModule;

/* Orders two of them by address. */
int host_module_compare(const void *left, const void *right);

/* The loaded modules, by address, and none overlapping. Empty if their addresses are hidden. */
GArray *host_modules(void);

/* Appends map records for the kernel and those modules. */
void host_describe_kernel(const Event *event, const GArray *modules, GByteArray *out);

/* Appends a record for each cgroup that exists. */
void host_describe_cgroups(const Event *event, GByteArray *out);

void host_describe_module(const Event *event, uint64_t time, const HostModule *module,
                          GByteArray *out);
