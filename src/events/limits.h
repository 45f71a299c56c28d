/* What this machine's settings allow. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The number in /proc/sys/kernel/NAME, or `fallback` if there is none. */
int64_t limits_setting(const char *name, int64_t fallback);

/* Appends the ints of a list such as "0-3,8". False if it is malformed. */
bool limits_parse_cpu_list(const char *text, GArray *cpus);

bool limits_has_cpu(const GArray *cpus, int cpu);

/* An array of int. */
GArray *limits_online_cpus(GError **error);

/* Lifts this process's limit on descriptors as far as it may. Children started later inherit it. */
void limits_raise_descriptors(void);
