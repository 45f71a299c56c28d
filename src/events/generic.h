/* The events that the kernel defines for every machine: hardware, software and cache. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t type;
    uint64_t config;
    const char *name;
    const char *alias; /* NULL for none. */
    const char *description;
} GenericEvent;

/* By any of the spellings that perf takes. */
bool generic_find(const char *name, uint32_t *type, uint64_t *config);

/* Visits each under its usual name. The event lasts only for the call. */
typedef void GenericVisitor(const GenericEvent *event, void *data);
void generic_each(GenericVisitor *visit, void *data);
