/* The collector's messages about the heap. Memory is given up after its message is sent, and taken
 * before, so an address that passes between threads is never seen in two hands. */
#pragma once

#include "core/message.h"

enum {
    MESSAGE_ALLOCATE = MESSAGE_KIND(TOPIC_HEAP, 0), /* BlockMessage */
    MESSAGE_FREE,                                   /* The address alone. */
    MESSAGE_UNFREE, /* The address alone: the thread's realloc failed, so its last free is void. */
    MESSAGE_MAP,    /* BlockMessage; never sampled. */
    MESSAGE_UNMAP,  /* BlockMessage without a stack. It may cover parts of several maps. */
    MESSAGE_REMAP,  /* As MAP, but it counts only if the thread's last UNMAP met a map. */
    MESSAGE_ROOT,   /* BlockMessage without a stack: memory whose pointers keep blocks reachable. */
    /* SearchMessage: the process is exiting. */
    MESSAGE_SEARCH = MESSAGE_KIND(TOPIC_HEAP, MESSAGE_AWAITS_ANSWER),
};

typedef struct {
    uint64_t address;
    uint64_t size;
    StackKey stack;
} BlockMessage;

typedef struct {
    uint64_t stack_pointer;
    uint32_t word_size;
    uint32_t was_forked; /* It has blocks that were never reported, and has sent no roots. */
} SearchMessage;
