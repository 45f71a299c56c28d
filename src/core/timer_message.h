/* The collector's messages when there are no perf events: CPU time, and all that the kernel would
 * have said of threads and maps. The topic's parameter is the period in nanoseconds. */
#pragma once

#include "core/message.h"

enum {
    /* TimeMessage: what the thread has used since its last. */
    MESSAGE_TIME = MESSAGE_KIND(TOPIC_TIMER, 0),
    MESSAGE_NAME,       /* NameMessage: a thread's first message, and again when it is renamed. */
    MESSAGE_CODE,       /* CodeMessage. It comes before any stack that passes through the code. */
    MESSAGE_WORDS,      /* WordsMessage */
    MESSAGE_NO_TIMER,   /* No body: the kernel refused this thread its timer. */
    MESSAGE_THREAD_END, /* No body. */
    /* TimeMessage without a stack: the process's own clock, which runs on through an exec. */
    MESSAGE_PROGRAM_BEGIN,
    MESSAGE_PROGRAM_END,
};

enum {
    LONGEST_CODE_PATH = 4096,
    LONGEST_WORDS = 12 * 1024,
};

typedef struct {
    uint64_t ns;
    StackKey stack;
    uint64_t is_paused; /* The time is accounted for, but is not to be recorded. */
} TimeMessage;

typedef struct {
    char name[TASK_NAME_SIZE];
} NameMessage;

typedef struct {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    /* These identify a file that has no build id. */
    uint64_t inode;
    uint64_t file_size;
    uint64_t modified_ns;
    uint32_t build_id_size;
    uint8_t build_id[20];
    char path[LONGEST_CODE_PATH]; /* Sent up to its zero. Empty for generated or unknown code. */
} CodeMessage;

typedef struct {
    uint32_t size;
    uint32_t is_cut;
    char words[LONGEST_WORDS]; /* The command line. Only `size` bytes are sent. */
} WordsMessage;
