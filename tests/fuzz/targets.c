#include "targets.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    FuzzTarget *run;
} targets[] = {
    {"perfdata", fuzz_recording}, {"sysprof", fuzz_recording}, /* They differ in their seeds. */
    {"jitdump", fuzz_jit_dump},   {"jitmap", fuzz_jit_map},    {"cfi", fuzz_cfi},
    {"gopclntab", fuzz_go_table}, {"lines", fuzz_line_table},  {"kallsyms", fuzz_kallsyms},
    {"events", fuzz_events},      {"filters", fuzz_filters},   {"probes", fuzz_probes},
};

FuzzTarget *fuzz_begin(void)
{
    g_unsetenv("DEBUGINFOD_URLS");
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (g_strcmp0(g_getenv("SONDE_FUZZ_TARGET"), targets[i].name) == 0)
            return targets[i].run;
    }
    fputs("set SONDE_FUZZ_TARGET to the name of a target\n", stderr);
    exit(2);
}

void fuzz_touch(const char *text)
{
    volatile size_t length = text ? strlen(text) : 0;
    (void)length;
}
