/* What the collector tells the recorder. A message is a header and then a body, whose size is a
 * multiple of 8. A body has fixed-width fields, placed so that it needs no padding between them.
 *
 * A message is stamped as it is sent. The recorder takes those of all threads in that order, so
 * whatever is sent before an act comes before whatever is sent because of it. */
#pragma once

#include "core/channel.h"

/* The upper byte of a kind is its topic. Each topic but the core has a header for its kinds. */
#define MESSAGE_KIND(topic, number) ((topic) << 8 | (number))
#define MESSAGE_TOPIC(kind) ((kind) >> 8)
/* In a kind: its sender sleeps until it is answered. */
#define MESSAGE_AWAITS_ANSWER 0x80

enum {
    MESSAGE_START = MESSAGE_KIND(TOPIC_CORE, 0), /* StartMessage: the first of a process. */
    MESSAGE_STACK,                               /* StackMessage */
    /* No body. The recorder makes this one itself, soon after a process has been reaped. */
    MESSAGE_GONE,
};

enum {
    LARGEST_MESSAGE = SMALL_RING_SIZE / 2,
    MESSAGE_STACK_DEPTH = 2000,
    TASK_NAME_SIZE = 16,
};

typedef struct {
    uint16_t kind;
    uint16_t size; /* With this header. */
    int32_t tid;
    uint64_t time;
} MessageHeader;

enum {
    START_BY_FORK = 1 << 0, /* Otherwise by exec. */
    START_CANNOT_UNWIND = 1 << 1,
    START_OWN_ALLOCATOR = 1 << 2,
};

typedef struct {
    int32_t parent; /* The process that it was forked from, or that started it. */
    uint16_t flags;
    uint16_t word_size;
    char name[TASK_NAME_SIZE];
} StartMessage;

/* Stands for a stack within one process, until it forks or execs. 0 is no stack. */
typedef uint64_t StackKey;

/* Marks a frame that a signal stopped. The others are return addresses. */
#define FRAME_WAS_INTERRUPTED (UINT64_C(1) << 63)

/* It comes before any message that cites its key, and may come again. */
typedef struct {
    StackKey key;
    uint32_t end; /* An UnwindEnd. */
    uint32_t depth;
    uint64_t frames[MESSAGE_STACK_DEPTH]; /* Leaf first. Only `depth` of them are sent. */
} StackMessage;
