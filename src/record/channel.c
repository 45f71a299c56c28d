#include "record/channel.h"

#include "stream/host.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

enum {
    REAP_INTERVAL_NS = 20 * 1000 * 1000,
    LISTEN_MS = 500,
    ROUNDS_TO_ANSWER = 3, /* A record waits in the merger for the end of the next round. */
    /* Beyond this the rings are read only once a round, which slows the program down. */
    EASY_BACKLOG = 128 * 1024 * 1024,
    /* Beyond this the collector is told to drop its events. */
    LARGEST_BACKLOG = 512 * 1024 * 1024,
};

/* What one ring held at one moment. */
typedef struct {
    uint64_t time; /* Of the message at `done`. */
    uint64_t serial;
    int32_t pid;
    uint32_t done;
    uint32_t size;
    _Alignas(8) uint8_t bytes[];
} Batch;

struct CollectorChannel {
    SharedChannel *shared;
    clockid_t clock;
    GThread *listener;
    int urgency; /* Counts the rounds that should come at once. */
    atomic_bool is_closing;
    atomic_size_t backlog;
    GAsyncQueue *arrivals; /* Of Batch. */
    atomic_bool has_arrivals;

    GMutex reading; /* Guards the tails, and these two. */
    uint64_t batches_made;
    uint64_t last_reaping;

    GPtrArray *heap; /* Of Batch, earliest first. It and `spent` are the scribe's. */
    Batch *spent;
};

static SharedChannel *create_segment(int *id, GError **error)
{
    *id = shmget(IPC_PRIVATE, sizeof(SharedChannel), IPC_CREAT | SHM_NORESERVE | 0600);
    SharedChannel *shared = *id < 0 ? MAP_FAILED : shmat(*id, NULL, 0);
    int cause = errno;
    /* Linux lets others attach until the last user has gone. */
    if (*id >= 0)
        shmctl(*id, IPC_RMID, NULL);
    if (shared != MAP_FAILED)
        return shared;
    error_format(error, 0,
                 "cannot share %zu MiB of address space with the program: %s; see ipcs -l and "
                 "ulimit -v",
                 sizeof(SharedChannel) >> 20, g_strerror(cause));
    return NULL;
}

CollectorChannel *channel_new(const ChannelSettings *settings, GError **error)
{
    int id;
    SharedChannel *shared = create_segment(&id, error);
    if (!shared)
        return NULL;
    shared->version = CHANNEL_VERSION;
    shared->key = g_random_int();
    shared->settings = *settings;
    shared->is_paused = true;
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0)
        shared->settings.pid_namespace = namespace.st_ino;
    g_autofree char *name = g_strdup_printf("%d:%u", id, shared->key);
    g_setenv(CHANNEL_VARIABLE, name, TRUE);

    CollectorChannel *channel = g_new0(CollectorChannel, 1);
    channel->shared = shared;
    channel->clock = settings->clock;
    channel->arrivals = g_async_queue_new_full(g_free);
    channel->heap = g_ptr_array_new();
    channel->urgency = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
    g_mutex_init(&channel->reading);
    return channel;
}

static void stop_listening(CollectorChannel *channel)
{
    channel->shared->is_closed = true;
    channel->is_closing = true;
    channel_ring_bell(channel->shared);
    if (channel->listener)
        g_thread_join(g_steal_pointer(&channel->listener));
}

void channel_free(CollectorChannel *channel)
{
    stop_listening(channel);
    shmdt(channel->shared);
    close(channel->urgency);
    g_async_queue_unref(channel->arrivals);
    g_ptr_array_set_free_func(channel->heap, g_free);
    g_ptr_array_unref(channel->heap);
    g_free(channel->spent);
    g_mutex_clear(&channel->reading);
    g_free(channel);
}

static Batch *batch_new(CollectorChannel *channel, int32_t pid, uint32_t size)
{
    Batch *batch = g_malloc(sizeof *batch + size);
    *batch = (Batch){.serial = channel->batches_made++, .pid = pid, .size = size};
    return batch;
}

static void hand_over(CollectorChannel *channel, Batch *batch)
{
    batch->time = ((const MessageHeader *)batch->bytes)->time;
    channel->backlog += batch->size;
    g_async_queue_push(channel->arrivals, batch);
    channel->has_arrivals = true;
}

static void read_ring(CollectorChannel *channel, uint32_t index, int32_t owner)
{
    ChannelRing *ring = &channel->shared->rings[index];
    uint32_t tail = ring->tail;
    uint32_t size = ring->head - tail;
    if (size == 0)
        return;
    uint32_t capacity = channel_ring_size(index);
    if (size >= sizeof(MessageHeader) && size <= capacity) {
        const uint8_t *bytes = channel_ring_bytes(channel->shared, index);
        uint32_t first = MIN(size, capacity - tail % capacity);
        Batch *batch = batch_new(channel, owner, size);
        memcpy(batch->bytes, bytes + tail % capacity, first);
        memcpy(batch->bytes + first, bytes, size - first);
        hand_over(channel, batch);
    } else {
        channel->shared->dropped[TOPIC_CORE]++;
    }
    ring->tail = tail + size;
    if (atomic_exchange(&ring->is_awaited, false))
        channel_wake(&ring->tail);
}

static void announce_gone(CollectorChannel *channel, int32_t pid)
{
    Batch *batch = batch_new(channel, pid, sizeof(MessageHeader));
    *(MessageHeader *)batch->bytes =
        (MessageHeader){MESSAGE_GONE, sizeof(MessageHeader), pid, host_clock(channel->clock)};
    hand_over(channel, batch);
}

/* A message is in its ring before anything that it caused is stamped. So one that is stamped before
 * this begins has all its causes among those that are read by the end. */
static uint64_t read_rings(CollectorChannel *channel)
{
    SharedChannel *shared = channel->shared;
    g_mutex_lock(&channel->reading);
    uint64_t now = host_clock(channel->clock);
    bool reaps = now - channel->last_reaping > REAP_INTERVAL_NS;
    if (reaps)
        channel->last_reaping = now;
    int32_t last_alive = 0;
    for (uint32_t i = 0; i < MIN(shared->rings_used, CHANNEL_RINGS); i++) {
        ChannelRing *ring = &shared->rings[i];
        int32_t owner = ring->owner;
        if (owner <= 0)
            continue;
        bool is_abandoned = ring->is_abandoned;
        bool has_gone = reaps && owner != last_alive && kill(owner, 0) != 0 && errno == ESRCH;
        read_ring(channel, i, owner);
        if (has_gone)
            announce_gone(channel, owner);
        else
            last_alive = owner;
        if (has_gone || is_abandoned) {
            ring->is_abandoned = ring->wants_answer = false;
            ring->owner = 0;
        }
    }
    shared->is_stalled = channel->backlog > LARGEST_BACKLOG;
    shared->readings++;
    g_mutex_unlock(&channel->reading);
    return now;
}

static void *listen_to_bell(void *data)
{
    CollectorChannel *channel = data;
    for (uint32_t heard = 0; !channel->is_closing;) {
        channel_wait(&channel->shared->bell, heard, LISTEN_MS);
        heard = channel->shared->bell;
        if (atomic_exchange(&channel->shared->is_urgent, false))
            eventfd_write(channel->urgency, ROUNDS_TO_ANSWER);
        if (channel->backlog < EASY_BACKLOG)
            read_rings(channel);
    }
    return NULL;
}

void channel_listen(CollectorChannel *channel)
{
    channel->listener = g_thread_new("sonde-channel", listen_to_bell, channel);
}

void channel_pause(CollectorChannel *channel, bool paused)
{
    channel->shared->is_paused = paused;
}

uint64_t channel_gather(CollectorChannel *channel, bool is_last)
{
    if (is_last) {
        stop_listening(channel);
        channel->last_reaping = 0;
    }
    eventfd_t unused;
    eventfd_read(channel->urgency, &unused);
    return read_rings(channel);
}

int channel_urgency_fd(const CollectorChannel *channel)
{
    return channel->urgency;
}

bool channel_answer(CollectorChannel *channel, int32_t pid)
{
    bool was_waiting = false;
    channel->shared->owes_answer = false;
    for (uint32_t i = 0; i < MIN(channel->shared->rings_used, CHANNEL_RINGS); i++) {
        ChannelRing *ring = &channel->shared->rings[i];
        if (ring->owner == pid && atomic_exchange(&ring->wants_answer, false)) {
            channel_wake(&ring->wants_answer);
            was_waiting = true;
        }
    }
    return was_waiting;
}

static bool goes_before(const Batch *a, const Batch *b)
{
    return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static void take_arrivals(CollectorChannel *channel)
{
    channel->has_arrivals = false;
    for (Batch *batch; (batch = g_async_queue_try_pop(channel->arrivals));) {
        guint place = channel->heap->len;
        g_ptr_array_add(channel->heap, batch);
        void **heap = channel->heap->pdata;
        for (; place > 0 && goes_before(batch, heap[(place - 1) / 2]); place = (place - 1) / 2)
            heap[place] = heap[(place - 1) / 2];
        heap[place] = batch;
    }
}

static void sink_first(GPtrArray *batches)
{
    void **heap = batches->pdata;
    for (guint place = 0, child = 1; child < batches->len; place = child, child = 2 * place + 1) {
        if (child + 1 < batches->len && goes_before(heap[child + 1], heap[child]))
            child++;
        if (!goes_before(heap[child], heap[place]))
            return;
        void *parent = heap[place];
        heap[place] = heap[child];
        heap[child] = parent;
    }
}

static void pass_over(CollectorChannel *channel, Batch *first, uint32_t size)
{
    first->done += size;
    if (first->size - first->done >= sizeof(MessageHeader)) {
        first->time = ((const MessageHeader *)(first->bytes + first->done))->time;
    } else {
        channel->backlog -= first->size;
        g_free(channel->spent);
        channel->spent = g_ptr_array_remove_index_fast(channel->heap, 0);
    }
    sink_first(channel->heap);
}

bool channel_take(CollectorChannel *channel, uint64_t limit, Message *message)
{
    if (channel->has_arrivals)
        take_arrivals(channel);
    while (channel->heap->len > 0) {
        Batch *first = channel->heap->pdata[0];
        if (first->time > limit)
            break;
        const MessageHeader *header = (const MessageHeader *)(first->bytes + first->done);
        uint32_t left = first->size - first->done;
        if (header->size >= sizeof *header && header->size <= left && header->size % 8 == 0 &&
            MESSAGE_TOPIC(header->kind) < TOPIC_COUNT) {
            *message = (Message){header->kind, header->size - sizeof *header,
                                 first->pid,   header->tid,
                                 header->time, header + 1};
            pass_over(channel, first, header->size);
            return true;
        }
        channel->shared->dropped[TOPIC_CORE]++;
        pass_over(channel, first, left);
    }
    return false;
}

bool channel_has_skipped(const CollectorChannel *channel)
{
    return channel->shared->has_skipped;
}

uint64_t channel_dropped(const CollectorChannel *channel, Topic topic)
{
    return channel->shared->dropped[topic];
}

bool channel_was_jumped_out_of(const CollectorChannel *channel)
{
    return channel->shared->was_jumped_out_of;
}

uint32_t channel_foreigners(const CollectorChannel *channel)
{
    return channel->shared->foreigners;
}
