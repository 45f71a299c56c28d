/* The names that a capture carries, as stored objects and symbols: those of its symbol table, which
 * go by process and address, of its copy of kallsyms, and of generated functions. */
#pragma once

#include "stream/sysprof/files.h"

typedef struct CaptureNames CaptureNames;

CaptureNames *capture_names_new(Capture *capture, CaptureFiles *files);
void capture_names_free(CaptureNames *names);

/* Appends some of the records that must come before any sample. False once there are no more. */
bool capture_names_encode_next(CaptureNames *names, GByteArray *out);

/* False if the capture does not say where the kernel was. */
bool capture_names_kernel_map(const CaptureNames *names, MapRecord *map);

/* Appends the name of the kernel's function there, unless it has been given. */
void capture_names_hit_kernel(CaptureNames *names, uint64_t address, GByteArray *out);

/* A stack cites a generated function by a number. This gives an address for it that lies within
 * `capture_names_jit_map`, or 0 if `entry` is no such number. */
uint64_t capture_names_jit_address(const CaptureNames *names, uint64_t entry);
MapRecord capture_names_jit_map(const CaptureNames *names);
