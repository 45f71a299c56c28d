/* A program of a few instructions, which takes no time to load. It hands over to another program
 * once it has been given one, and until then lets the kernel write its ordinary sample. */
#pragma once

#include "unwind/bpf/walked.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int program;
    int for_precise; /* For the events that refuse `program`. It is loaded when one does. */
    int successor;   /* An array of one program, which the kernel empties when this is closed. */
} Stub;

#define STUB_NONE ((Stub){-1, -1, -1})

/* Clear it even if this fails. */
bool stub_init(Stub *stub, WalkerHook hook, GError **error);
void stub_clear(Stub *stub);

bool stub_attach(Stub *stub, int event_fd, GError **error);
bool stub_hand_over(const Stub *stub, int program, GError **error);
