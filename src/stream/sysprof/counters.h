/* A capture's counters and marks, as the timeline's records. */
#pragma once

#include "stream/sysprof/capture.h"

typedef struct {
    uint32_t id; /* The timeline's. */
    bool is_real;
} CaptureCounter;

/* By the capture's id. */
TABLE_DEFINE(CaptureCounters, capture_counters, uint32_t, CaptureCounter, hash_u64, TABLE_SAME)

/* Each takes a frame of its own type, and is false if that is damaged. */
bool capture_counters_define(CaptureCounters *counters, const Capture *capture,
                             const CaptureFrame *frame, GByteArray *out);
bool capture_counters_read(const CaptureCounters *counters, const Capture *capture,
                           const CaptureFrame *frame, GByteArray *out);
bool capture_mark_encode(const Capture *capture, const CaptureFrame *frame, GByteArray *out);
