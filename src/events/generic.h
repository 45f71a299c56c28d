/* The events that the kernel defines for every machine: hardware, software and cache. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* The times that sonde takes itself are named like events, under a type that no PMU has. */
enum {
    GENERIC_TYPE_TIME = INT32_MAX - 1,
};

typedef enum {
    GENERIC_TIME_ELAPSED,
    GENERIC_TIME_USER,
    GENERIC_TIME_SYSTEM,
    GENERIC_TIME_TIMER,
} GenericTime;

typedef struct {
    uint32_t type;
    uint64_t config;
    const char *name;
    const char *alias; /* NULL for none. */
    const char *description;
} GenericEvent;

/* Whether events of this type are counted by the CPU. */
static inline bool generic_is_hardware(uint32_t type)
{
    return type != PERF_TYPE_SOFTWARE && type != GENERIC_TYPE_TIME;
}

/* By any of the spellings that perf takes. */
bool generic_find(const char *name, uint32_t *type, uint64_t *config);

/* Visits each under its usual name. The event lasts only for the call. */
typedef void GenericVisitor(const GenericEvent *event, void *data);
void generic_each(GenericVisitor *visit, void *data);
