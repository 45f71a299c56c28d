/* The writing end of a ring. */
#include "collector/internal.h"

#include <string.h>

enum {
    NAP_MS = 10,
    /* Naps are counted, and not time, which also passes while the whole job is stopped. */
    NAPS_FOR_ROOM = 200,
    NAPS_FOR_RING = 10,
    NAPS_FOR_ANSWER = 2000,
};

static bool is_worth_waiting(const SharedChannel *channel)
{
    return !channel->is_closed && !channel->is_stalled;
}

static bool claim_free_ring(Thread *thread)
{
    SharedChannel *channel = collector.channel;
    for (uint32_t i = 0; i < CHANNEL_RINGS; i++) {
        ChannelRing *ring = &channel->rings[i];
        int32_t nobody = 0;
        if (ring->owner ||
            !atomic_compare_exchange_strong(&ring->owner, &nobody, collector.process->pid))
            continue;
        uint32_t used = channel->rings_used;
        while (used <= i && !atomic_compare_exchange_weak(&channel->rings_used, &used, i + 1))
            continue;
        thread->ring = ring;
        thread->ring_bytes = channel_ring_bytes(channel, i);
        thread->ring_size = channel_ring_size(i);
        thread->head = ring->head;
        thread->checkpoint = thread->head + thread->ring_size / 4;
        return true;
    }
    return false;
}

void ring_claim(Thread *thread)
{
    SharedChannel *channel = collector.channel;
    for (int naps = 0; !claim_free_ring(thread) && naps < NAPS_FOR_RING; naps++) {
        if (!is_worth_waiting(channel))
            return;
        channel_wait(&channel->is_closed, false, NAP_MS);
    }
}

void rings_abandon(int32_t pid)
{
    SharedChannel *channel = collector.channel;
    for (uint32_t i = 0; i < channel->rings_used && i < CHANNEL_RINGS; i++) {
        if (channel->rings[i].owner == pid)
            channel->rings[i].is_abandoned = true;
    }
}

/* It comes here after each quarter of the ring, and calls the recorder unless that keeps up. */
static __attribute__((noinline)) bool make_room(Thread *thread, uint32_t size)
{
    SharedChannel *channel = collector.channel;
    ChannelRing *ring = thread->ring;
    if (!ring)
        return false;
    uint32_t quarter = thread->ring_size / 4;
    for (int naps = 0;;) {
        uint32_t tail = ring->tail;
        uint32_t room = thread->ring_size - (thread->head - tail);
        if (room < size && !is_worth_waiting(channel))
            return false;
        if (room < size + 3 * quarter)
            channel_ring_bell(channel);
        if (room >= size) {
            thread->checkpoint = thread->head + (room < size + quarter ? room : size + quarter);
            return true;
        }
        ring->is_awaited = true;
        if (!channel_wait(&ring->tail, tail, NAP_MS) && ++naps == NAPS_FOR_ROOM)
            channel->is_stalled = true;
    }
}

/* By words, which never straddle the end of the ring. */
static inline uint32_t put(const Thread *thread, uint32_t head, const void *bytes, size_t size)
{
    uint8_t *ring = thread->ring_bytes;
    uint32_t mask = thread->ring_size - 1;
    const uint8_t *at = bytes;
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t)) {
        memcpy(ring + (head & mask), at, sizeof(uint64_t));
        at += sizeof(uint64_t);
        head += sizeof(uint64_t);
    }
    if (LIKELY(size == 0))
        return head;
    memset(ring + (head & mask), 0, sizeof(uint64_t));
    memcpy(ring + (head & mask), at, size);
    return head + sizeof(uint64_t);
}

bool collector_send(Thread *thread, uint16_t kind, const void *body, size_t size)
{
    size_t whole = sizeof(MessageHeader) + (size + 7) / 8 * 8;
    if (UNLIKELY(whole > LARGEST_MESSAGE ||
                 (whole > thread->checkpoint - thread->head && !make_room(thread, whole)))) {
        collector.channel->dropped[MESSAGE_TOPIC(kind)]++;
        return false;
    }
    MessageHeader header = {kind, (uint16_t)whole, thread->tid, collector_now()};
    thread->head = put(thread, put(thread, thread->head, &header, sizeof header), body, size);
    atomic_store_explicit(&thread->ring->head, thread->head, memory_order_release);
    return true;
}

static void await_answer(SharedChannel *channel, ChannelRing *ring)
{
    channel->is_urgent = true;
    channel_ring_bell(channel);
    uint32_t readings = channel->readings;
    int naps = 0;
    int idle_naps = 0;
    while (ring->wants_answer && is_worth_waiting(channel) && !channel->owes_answer) {
        if (channel_wait(&ring->wants_answer, true, NAP_MS))
            continue;
        idle_naps = readings == channel->readings ? idle_naps + 1 : 0;
        readings = channel->readings;
        if (idle_naps == NAPS_FOR_ROOM)
            channel->is_stalled = true;
        if (++naps == NAPS_FOR_ANSWER)
            channel->owes_answer = true;
    }
}

void collector_send_and_wait(Thread *thread, uint16_t kind, const void *body, size_t size)
{
    if (!thread->ring)
        return;
    thread->ring->wants_answer = true;
    if (collector_send(thread, kind, body, size))
        await_answer(collector.channel, thread->ring);
    thread->ring->wants_answer = false;
}
