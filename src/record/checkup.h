/* What this kernel, these limits and these privileges allow. Each answer comes from trying the
 * thing on sonde's own process; nothing is recorded and nothing is changed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    VERDICT_YES,
    VERDICT_LIMITED,
    VERDICT_NO,
} Verdict;

typedef struct {
    const char *subject;
    Verdict verdict;
    char *detail; /* The figure, or the cause. NULL if there is no more to say. */
    char *cure;   /* A shell command that lifts the restriction. NULL if there is none. */
} Finding;

typedef struct {
    char *setting; /* The kernel, the user and what the kernel makes of that user, in one line. */
    GArray *findings;
} Checkup;

bool checkup_run(Checkup *checkup, GError **error);
void checkup_clear(Checkup *checkup);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checkup, checkup_clear)
