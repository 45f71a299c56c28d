/* The messages of TOPIC_LOCKS. Its parameter is the shortest wait that counts, in nanoseconds. */
#pragma once

#include "core/message.h"

enum {
    MESSAGE_LOCK_WAIT = MESSAGE_KIND(TOPIC_LOCKS, 0), /* LockMessage: it is about to block. */
    MESSAGE_LOCK_TAKEN,                               /* The same again, when that has succeeded. */
    MESSAGE_LOCK_MISSED,                              /* Or when it has timed out or failed. */
    MESSAGE_LOCK_RELEASE, /* LockMessage: it gives up a mutex that another thread may want. */
};

typedef enum {
    LOCK_MUTEX,
    LOCK_READ,
    LOCK_WRITE,
    LOCK_CONDITION,
    LOCK_BARRIER,
    LOCK_SEMAPHORE,
    LOCK_JOIN,
    LOCK_KIND_COUNT,
} LockKind;

typedef struct {
    uint64_t address;
    uint64_t link_address; /* Of a global variable, in its object; otherwise 0. */
    StackKey stack;
    uint64_t start;
    uint32_t kind; /* A LockKind. */
    int32_t owner; /* The thread that held a mutex at the start, or 0. */
} LockMessage;
