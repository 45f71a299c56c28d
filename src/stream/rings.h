/* The kernel's ring buffers: on each CPU one for samples, and one for records of maps and tasks.
 *
 * They belong to idle events on sonde itself, and the real events write into them. So they outlive
 * any profiled thread, and their size is settled before the real events are shaped. */
#pragma once

#include "stream/duplicates.h"

#include <poll.h>
#include <time.h>

typedef enum {
    RING_SAMPLES,
    RING_TRACKING,
    RING_KINDS,
} RingKind;

typedef struct Rings Rings;

/* `cpus` is of int. The rings for samples get `size` bytes, a power of two, or less if the limit on
 * locked memory demands it. */
Rings *rings_new(const GArray *cpus, size_t size, clockid_t clock, GError **error);
/* The same, with the rings for samples alone. */
Rings *rings_new_for_samples(const GArray *cpus, size_t size, clockid_t clock, GError **error);
void rings_free(Rings *rings);

size_t rings_sample_size(const Rings *rings);

/* Sends an event's records to the ring of the CPU at this place in `cpus`. */
bool rings_attach(Rings *rings, int event_fd, RingKind kind, size_t cpu_index, GError **error);

/* Appends a `struct pollfd` for each ring of a kind, readable when the ring wants draining. */
void rings_watch(const Rings *rings, RingKind kind, GArray *poll_fds);

/* Moves the records of all rings of a kind to `out`, with stack copies cut to their real length.
 * Returns the number of records that the kernel says it dropped. */
uint64_t rings_drain(Rings *rings, RingKind kind, const Header *header, Duplicates *duplicates,
                     GByteArray *out);

/* Whether any ring for samples may have lacked room for one, up to its last drain. */
bool rings_were_full(const Rings *rings);
