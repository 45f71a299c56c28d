/* The in-kernel unwinder. A BPF program on an event walks the user stack where it lies, by the
 * rules of core/. When it cannot, for whatever reason, the kernel writes the event's ordinary
 * sample with its stack copy, so no sample is lost.
 *
 * Children inherit only what was attached when they forked, so events get a stub that is ready at
 * once. A thread of the walker's own then loads the real program behind it, and from there on the
 * rows that the program asks for. Nothing is pinned: it all goes with the descriptors.
 *
 * One thread at a time calls these functions, but for `walker_state`. */
#pragma once

#include "unwind/bpf/walked.h"

#include <glib.h>
#include <stdbool.h>

typedef struct Walker Walker;

typedef struct {
    bool probes;     /* WALKER_HOOK_PROBE will be used. */
    bool both_paths; /* The kernel also writes its own sample, just after each that was walked. */
} WalkerOptions;

typedef enum {
    WALKER_LOADING,
    WALKER_RUNNING,
    WALKER_FAILED, /* Every sample takes the copy path. */
} WalkerState;

typedef void WalkedHandler(void *data, const Walked *walked);

/* Makes the stubs. It fails, and says why, without the privilege or on a kernel or CPU that is
 * plainly unfit. The thread starts loading a moment later, so that a short run never pays. */
Walker *walker_new(const WalkerOptions *options, GError **error);

/* It does not wait for a load that is under way. */
void walker_free(Walker *walker);

/* Call it before the event is inherited. A probe takes it once, through any one of its events, and
 * a kprobe then runs it for every task on the machine. */
bool walker_attach(Walker *walker, int event_fd, WalkerHook hook, GError **error);

/* A process has mapped code there, from that offset of a file. Its rows are loaded before a sample
 * asks for them, if it is small and there is time and room to spare. */
void walker_foresee(Walker *walker, int32_t pid, uint64_t start, uint64_t end, uint64_t offset);

/* Loads at once, and waits until the program runs or has failed to. */
bool walker_wait(Walker *walker, GError **error);

WalkerState walker_state(const Walker *walker);

/* Readable when the output is filling up. Drain several times a second in any case. */
int walker_poll_fd(const Walker *walker);

/* Hands over what has been walked. Each CPU's samples of one hook come in order of time. */
void walker_drain(Walker *walker, WalkedHandler *handler, void *data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walker, walker_free)
