/* The records that put counters and marks on the timeline. They are extensions and no samples, so
 * they carry their own times and have no fixed place in the stream. */
#pragma once

#include "perfdata/extension.h"

typedef enum {
    COUNTER_PLAIN = 0,
    COUNTER_PERCENT = 1,
    COUNTER_BYTES = 2,
    COUNTER_BYTES_PER_SECOND = 3,
    COUNTER_PER_SECOND = 4,
    COUNTER_UNIT_COUNT,
} CounterUnit;

/* Those that sonde records. Ids from COUNTER_FIRST_FREE on are for any other source. */
typedef enum {
    COUNTER_CPU,
    COUNTER_RESIDENT,
    COUNTER_FAULTS,
    COUNTER_MAJOR_FAULTS,
    COUNTER_READ,
    COUNTER_WRITTEN,
    COUNTER_HEAP,
    COUNTER_MACHINE_CPU,
    COUNTER_MACHINE_MEMORY,
    COUNTER_DISK_READ,
    COUNTER_DISK_WRITTEN,
    COUNTER_NETWORK_RECEIVED,
    COUNTER_NETWORK_SENT,
    COUNTER_FIRST_FREE,
} CounterId;

/* It comes before its readings. */
typedef struct {
    uint32_t id;
    CounterUnit unit;
    const char *name;
} StoredCounter;

/* The value holds from this time until the next reading of the same counter and process. */
typedef struct {
    uint64_t time;
    int32_t pid; /* 0 for the machine. */
    uint32_t counter;
    double value;
} StoredReading;

typedef struct {
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t duration; /* 0 for an instant. */
    const char *name;
    const char *group; /* These two may be NULL, which is stored as empty. */
    const char *detail;
} StoredMark;

/* `id` is below COUNTER_FIRST_FREE. */
StoredCounter tracks_own_counter(CounterId id);

void tracks_encode_counter(GByteArray *out, const StoredCounter *counter);
/* In as many records as they need. */
void tracks_encode_readings(GByteArray *out, const StoredReading *readings, size_t count);
/* Each text is cut to 4,095 bytes. */
void tracks_encode_mark(GByteArray *out, const StoredMark *mark);

/* These are false if the record is damaged. Strings point into it. */
bool tracks_decode_counter(Cursor payload, StoredCounter *counter);
bool tracks_decode_mark(Cursor payload, StoredMark *mark);
/* Appends to an array of StoredReading. */
bool tracks_decode_readings(Cursor payload, GArray *readings);
