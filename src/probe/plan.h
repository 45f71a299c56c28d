/* From a request to the events that the kernel is asked for. Nothing here needs privilege. */
#pragma once

#include "probe/targets.h"

typedef struct {
    bool is_user;          /* A uprobe, and not a kprobe. */
    bool is_kernel_return; /* The kernel's return probe. */
    bool is_return;        /* That, or one of a function's exits. */
    bool is_tail_call;     /* An exit that jumps to another function, so it has no result. */
    Relay relay;
    char *group;
    char *event;
    char *place;        /* From `binary_spell_code`, with any semaphore. */
    char *function;     /* As the source writes it. */
    char *description;  /* As in "parse:3@parser.c". */
    GPtrArray *fetches; /* Of Fetch. */
    /* Sites of one probe share this, a latency's returns included: the first one's `event`. */
    char *probe;
} Definition;

/* Of Definition, named as perf names them. For MOMENT_LATENCY it has entries and returns. */
GPtrArray *probe_plan(Binary *binary, const ProbeRequest *request, Diagnostics *diagnostics,
                      GError **error);

/* The same, with tail calls followed where they can be. */
GPtrArray *probe_plan_relayed(Binary *binary, const ProbeRequest *request, Diagnostics *diagnostics,
                              GError **error);

/* The line for kprobe_events or uprobe_events. Free it with g_free. */
char *definition_line(const Definition *definition);
