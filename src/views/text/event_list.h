/* The catalogue of events, for people and for programs. */
#pragma once

#include "events/catalogue.h"
#include "views/output.h"

typedef struct {
    bool descriptions;
    bool details; /* Each event's terms and unit. */
    bool json;
    bool names_only;
} EventListOptions;

/* `entries` are CatalogueEntry, probed unless only their names are wanted. */
void event_list_print(const GPtrArray *entries, const EventListOptions *options, Output *output);
