/* `record --jit`: asking runtimes to describe their code, and clearing away what that makes. */
#pragma once

#include "target/jit.h"

typedef struct JitRuntimes JitRuntimes;

/* Changes sonde's own environment, for `command` to inherit. Call it with one thread. */
JitRuntimes *jit_runtimes_enable(char **command);
void jit_runtimes_free(JitRuntimes *runtimes);

/* Learns from a process's maps whether it is a runtime that writes only because sonde asked. */
void jit_runtimes_observe(JitRuntimes *runtimes, const Record *record);

/* Removes the files of an image whose process has gone, if sonde is known to have caused them. */
void jit_runtimes_tidy(JitRuntimes *runtimes, const JitImage *image);

/* The user has interrupted the command, so its runtimes are given longer to exit. */
void jit_runtimes_expect_exit(JitRuntimes *runtimes);

/* Whether a runtime that sonde set up has exited, or does so soon after `since_us`. Ctrl-C ends the
 * recording first, and a JVM writes its map only on its way out. */
bool jit_runtimes_await(JitRuntimes *runtimes, const JitImage *image, int64_t since_us);
