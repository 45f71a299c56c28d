#include "record/marks.h"

#include "base/descriptor.h"
#include "perfdata/tracks.h"
#include "stream/host.h"

#define SONDE_NO_MARKS
#include <sonde/mark.h>

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    /* Beyond this, marks are left on the board, where the program counts what it drops. */
    LARGEST_BACKLOG = 64 * 1024 * 1024,
};

typedef struct {
    Instrument instrument;
    SondeMarkBoard *board; /* NULL if there is none. The program can write anything there. */
    clockid_t clock;
    uint64_t start_time;
    uint32_t tickets_seen;
    uint32_t tickets_settled; /* A slot is looked at in two rounds, in case it was being filled. */
    uint64_t dropped;
} Marks;

/* Sealed, since a program would crash on a file that had shrunk. NULL if sonde's limits, or a
 * descriptor that it inherited, leave no room. */
static SondeMarkBoard *create_board(void)
{
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < sizeof(SondeMarkBoard))
        return NULL;
    g_auto(Descriptor) file = memfd_create(SONDE_MARK_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, sizeof(SondeMarkBoard)) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    g_auto(Descriptor) placed = fcntl(file, F_DUPFD_CLOEXEC, SONDE_MARK_DESCRIPTOR);
    void *board =
        placed != SONDE_MARK_DESCRIPTOR
            ? MAP_FAILED
            : mmap(NULL, sizeof(SondeMarkBoard), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (board == MAP_FAILED)
        return NULL;
    g_steal_fd(&placed);
    return board;
}

static bool prepare(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error)
{
    Marks *marks = (Marks *)self;
    marks->clock = sampler->request.clock;
    marks->start_time = host_clock(marks->clock);
    /* Beside another target, the command only says how long to record. */
    if (scope->command && !scope->pids && !scope->tids && !scope->user)
        marks->board = create_board();
    if (marks->board)
        marks->board->clock = marks->clock;
    return true;
}

static void enable(Instrument *self, bool enabled)
{
    Marks *marks = (Marks *)self;
    if (marks->board)
        __atomic_store_n(&marks->board->is_on, enabled, __ATOMIC_RELAXED);
}

static void take(Marks *marks, SondeMarkSlot *shared, GByteArray *round)
{
    if (__atomic_load_n(&shared->state, __ATOMIC_ACQUIRE) != SONDE_MARK_FULL)
        return;
    SondeMarkSlot slot = *shared;
    __atomic_store_n(&shared->state, SONDE_MARK_FREE, __ATOMIC_RELEASE);
    if (slot.start < marks->start_time || slot.end < slot.start ||
        slot.end > host_clock(marks->clock)) {
        marks->dropped++;
        return;
    }
    slot.text[sizeof slot.text - 2] = slot.text[sizeof slot.text - 1] = '\0';
    tracks_encode_mark(round, &(StoredMark){slot.pid, slot.tid, slot.start, slot.end - slot.start,
                                            slot.text, .detail = strchr(slot.text, '\0') + 1});
}

static void note_drops(const Marks *marks, GByteArray *round)
{
    extension_encode_notice(
        round,
        "%" PRIu64 " of the program's marks were dropped, as they came faster than sonde took "
        "them; mark longer spans, or fewer",
        marks->dropped);
}

static void drain(Instrument *self, bool is_last, GByteArray *round)
{
    Marks *marks = (Marks *)self;
    SondeMarkBoard *board = marks->board;
    if (!board || (self->backlog > LARGEST_BACKLOG && !is_last))
        return;
    uint32_t tickets = __atomic_load_n(&board->tickets, __ATOMIC_RELAXED);
    uint32_t count = MIN(tickets - (is_last ? 0 : marks->tickets_settled), SONDE_MARK_SLOTS);
    for (uint32_t ticket = tickets - count; ticket != tickets; ticket++)
        take(marks, &board->slots[ticket % SONDE_MARK_SLOTS], round);
    marks->tickets_settled = marks->tickets_seen;
    marks->tickets_seen = tickets;
    self->is_busy |= tickets != 0;
    marks->dropped += __atomic_exchange_n(&board->dropped, 0, __ATOMIC_RELAXED);
    if (is_last && marks->dropped)
        note_drops(marks, round);
}

static void free_marks(Instrument *self)
{
    Marks *marks = (Marks *)self;
    enable(self, false);
    if (marks->board) {
        munmap(marks->board, sizeof *marks->board);
        close(SONDE_MARK_DESCRIPTOR);
    }
    g_free(marks);
}

Instrument *marks_new(void)
{
    Marks *marks = g_new0(Marks, 1);
    marks->instrument = (Instrument){.prepare = prepare,
                                     .enable = enable,
                                     .drain = drain,
                                     .free = free_marks,
                                     .has_no_events = true};
    return &marks->instrument;
}
