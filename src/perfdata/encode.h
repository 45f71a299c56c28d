/* Making records, in the host's byte order. Every function appends to `out`. */
#pragma once

#include "perfdata/record.h"

void encode_bytes(GByteArray *out, const void *bytes, size_t size);
void encode_u16(GByteArray *out, uint16_t value);
void encode_u32(GByteArray *out, uint32_t value);
void encode_u64(GByteArray *out, uint64_t value);

/* The text, cut if no record could hold it, then zeros up to a multiple of 8 bytes. */
void encode_text(GByteArray *out, const char *text);
/* At most `longest` bytes of the text, then one zero. NULL is as empty. */
void encode_short_text(GByteArray *out, const char *text, size_t longest);

/* Begins a record and returns its place, for `encode_end` to pad it and fill in its size. */
size_t encode_begin(GByteArray *out, uint32_t type, uint16_t misc);
void encode_end(GByteArray *out, size_t start);

/* These take the type, misc, event, task, time and CPU from `record`, and their own member of it.
 */
void encode_map(GByteArray *out, const Record *record);
void encode_comm(GByteArray *out, const Record *record);
void encode_fork_or_exit(GByteArray *out, const Record *record);
void encode_kernel_symbol(GByteArray *out, const Record *record);
void encode_lost(GByteArray *out, const Record *record);

/* The same for any other of the kernel's types. The body is a whole number of words. */
void encode_kernel_record(GByteArray *out, const Record *record, const void *body, size_t size);

void encode_cgroup(GByteArray *out, const Event *event, uint64_t id, const char *path);

/* A sample made from its decoded fields. Its event must have the identifier, IP, TID, TIME and
 * PERIOD, and beyond those at most the address, CPU, call chain, raw data, weight, data source and
 * cgroup. */
void encode_plain_sample(GByteArray *out, const Record *record);

#define ENCODED_WALK_FIELDS                                                                        \
    (uint64_t)(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |      \
               PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |                      \
               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP)

/* A sample with a finished chain, of an event for stack copies that has at most those fields. It
 * has no registers and an empty copy. */
void encode_walked_sample(GByteArray *out, const Record *record);

/* The sample with only the bytes of its stack copy that the kernel filled. */
void encode_compact_sample(GByteArray *out, const Record *record);

/* The sample with `chain` in place of its own, and without its registers and stack copy. */
void encode_unwound_sample(GByteArray *out, const Record *record, const uint64_t *chain,
                           size_t count, UnwindEnd end);
