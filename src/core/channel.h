/* The memory that the recorder shares with the collector in every process under it.
 *
 * It is one System V segment, named in the environment. So it needs no descriptor and no path, it
 * outlasts a process that crashes, and it goes when its last user does. Each thread writes messages
 * to a ring of its own. 32-bit and 64-bit processes see the same layout. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Holds the segment's id and the channel's key, in decimal with a colon between. */
#define CHANNEL_VARIABLE "SONDE_CHANNEL"

enum {
    CHANNEL_VERSION = 3, /* Of this layout, and of the messages. */
    CHANNEL_RINGS = 2048,
    /* The first few are large: most programs have few threads, and all must map every ring. */
    CHANNEL_LARGE_RINGS = 32,
    LARGE_RING_SIZE = 1024 * 1024,
    SMALL_RING_SIZE = 32 * 1024,
};

/* What the collector can be asked for. */
typedef enum {
    TOPIC_CORE,
    TOPIC_HEAP,
    TOPIC_LOCKS,
    TOPIC_IO,
    TOPIC_TIMER,
    TOPIC_COUNT,
} Topic;

/* Fixed before the command starts. */
typedef struct {
    _Alignas(8) uint64_t pid_namespace; /* The recorder's, as an inode; 0 if unknown. */
    /* For each topic. The heap's is the mean of bytes between samples, or 0 for every call. */
    uint64_t parameters[TOPIC_COUNT];
    uint32_t topics; /* A bit for each that is wanted. */
    int32_t clock;
} ChannelSettings;

/* Positions count bytes for ever, and wrap. */
typedef struct {
    _Alignas(64) _Atomic uint32_t head; /* The thread has written whole messages up to here. */
    _Atomic int32_t owner;              /* A process, or 0. Only the recorder frees a ring. */
    _Atomic uint32_t is_abandoned;      /* Its process has become another program. */
    _Alignas(64) _Atomic uint32_t tail; /* The recorder has read up to here. A futex. */
    _Atomic uint32_t wants_answer;      /* The thread sleeps until this is cleared. A futex. */
    _Atomic uint32_t is_awaited;        /* The thread sleeps until the tail moves. */
} ChannelRing;

typedef struct {
    uint32_t version;
    uint32_t key; /* In another IPC namespace, the same id means some other segment. */
    ChannelSettings settings;
    _Atomic uint32_t is_paused;
    _Atomic uint32_t has_skipped; /* A collector has found it paused. */
    _Atomic uint32_t is_closed;
    /* The recorder left a thread waiting too long, and may be dead. Until it clears this, nobody
     * waits for it again. */
    _Atomic uint32_t is_stalled;
    /* The same for answers, which come from a thread that a full pipe can hold up. */
    _Atomic uint32_t owes_answer;

    _Alignas(64) _Atomic uint32_t bell; /* Changes when the rings should be read. A futex. */
    _Atomic uint32_t is_urgent;         /* Some thread has begun to wait for an answer. */
    _Atomic uint32_t readings;          /* Counts up while the recorder lives. */
    _Atomic uint32_t rings_used;        /* No ring from here on has ever had an owner. */
    _Atomic uint32_t foreigners;        /* Processes left out for their pid namespace. */
    _Alignas(8) _Atomic uint64_t dropped[TOPIC_COUNT];
    _Atomic uint32_t was_jumped_out_of; /* That caused some of the drops. */

    ChannelRing rings[CHANNEL_RINGS];
    _Alignas(4096) uint8_t large[CHANNEL_LARGE_RINGS][LARGE_RING_SIZE];
    uint8_t small[CHANNEL_RINGS - CHANNEL_LARGE_RINGS][SMALL_RING_SIZE];
} SharedChannel;

static inline uint32_t channel_ring_size(uint32_t index)
{
    return index < CHANNEL_LARGE_RINGS ? LARGE_RING_SIZE : SMALL_RING_SIZE;
}

static inline uint8_t *channel_ring_bytes(SharedChannel *channel, uint32_t index)
{
    return index < CHANNEL_LARGE_RINGS ? channel->large[index]
                                       : channel->small[index - CHANNEL_LARGE_RINGS];
}

/* Sleeps while `word` holds `value`, for less than a second. False if the time ran out, or a signal
 * came. */
static inline _Bool channel_wait(_Atomic uint32_t *word, uint32_t value, long milliseconds)
{
    const long timeout[] = {0, milliseconds * 1000000};
    return syscall(SYS_futex, word, FUTEX_WAIT, value, timeout) == 0 || *word != value;
}

static inline void channel_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static inline void channel_ring_bell(SharedChannel *channel)
{
    channel->bell++;
    channel_wake(&channel->bell);
}
