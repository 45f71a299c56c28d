/* The container that Sysprof writes: a header, then frames in no order of time. */
#pragma once

#include "core/cursor.h"
#include "perfdata/reader.h"

typedef enum {
    CAPTURE_SAMPLE = 2,
    CAPTURE_MAP = 3,
    CAPTURE_PROCESS = 4,
    CAPTURE_FORK = 5,
    CAPTURE_EXIT = 6,
    CAPTURE_JIT_NAMES = 7,
    CAPTURE_COUNTERS = 8,
    CAPTURE_READINGS = 9,
    CAPTURE_MARK = 10,
    CAPTURE_METADATA = 11,
    CAPTURE_FILE_CHUNK = 13,
    CAPTURE_ALLOCATION = 14,
    CAPTURE_OVERLAY = 15,
} CaptureType;

/* What a frame means, where only other frames can tell. */
typedef enum {
    NOTE_IDLE = 1 << 0,   /* It changes nothing. */
    NOTE_LISTED = 1 << 1, /* It was read from procfs, and not reported as it happened. */
    NOTE_EXEC = 1 << 2,   /* Of a process's new name. */
    NOTE_LEAKED = 1 << 3, /* These three are of an allocation. */
    NOTE_AT_PEAK = 1 << 4,
    NOTE_TEMPORARY = 1 << 5,
} CaptureNote;

typedef struct {
    uint64_t time;       /* 0 only for what was so before the capture began. */
    const uint8_t *body; /* Long enough for the fixed fields of its type. */
    int32_t pid;
    int16_t cpu; /* Negative when unknown, as it is throughout some captures. */
    uint8_t type;
    uint8_t notes;
} CaptureFrame;

typedef struct {
    const char *name;
    Diagnostics *diagnostics;
    GBytes *bytes;
    bool is_big_endian;
    ClockReference began; /* To the second, rounded down. */
    GArray *frames;       /* Of CaptureFrame, in file order until they are sorted. */
    GArray *facts;        /* The same, for the types whose time means nothing, in file order. */
    uint64_t damaged;     /* How many frames were passed over. */
} Capture;

bool capture_has_magic(const uint8_t *start);

/* A capture that is cut or damaged ends there, with a notice. Clear it even after a failure. */
bool capture_init(Capture *capture, const ForeignFile *file, GError **error);
void capture_clear(Capture *capture);
void capture_sort(Capture *capture);

static inline CaptureFrame *capture_frame(const GArray *frames, size_t index)
{
    return &g_array_index(frames, CaptureFrame, index);
}

static inline Cursor capture_cursor(const Capture *capture, const void *bytes, size_t size)
{
    return cursor_make(bytes, size, capture->is_big_endian != HOST_IS_BIG_ENDIAN);
}

Cursor capture_body(const Capture *capture, const CaptureFrame *frame);

/* The text in a field of `size` bytes, which may fill it. Free it with g_free. */
char *capture_field(Cursor *body, size_t size);

/* A sample or an allocation. */
typedef struct {
    int32_t tid;
    uint64_t address;
    int64_t size; /* Not positive for a release. */
    Words chain;
} CaptureStack;

bool capture_stack(const Capture *capture, const CaptureFrame *frame, CaptureStack *stack);

/* It has no protection, and of the file's identity at most one of the inode and the build id. */
bool capture_map(const Capture *capture, const CaptureFrame *frame, MapRecord *map);

/* NULL if there is none. */
const char *capture_metadata(const Capture *capture, const char *key);

/* Which process an embedded file or an overlay shows to be in a container, or 0. */
int32_t capture_contained_pid(const Capture *capture, const CaptureFrame *fact);

/* An embedded file, unpacked and followed by a zero; NULL if there is none, or with a notice if it
 * is not whole. Free it with g_free. */
char *capture_file(const Capture *capture, const char *path, size_t *size);
