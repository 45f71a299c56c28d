/* A recording on one screen: its health, its dearest functions and its hottest call path. */
#pragma once

#include "profile/health.h"
#include "query/lens.h"
#include "views/output.h"

#define SUMMARY_BOLD "\033[1m"
#define SUMMARY_DIM "\033[2m"
#define SUMMARY_YELLOW "\033[33m"
#define SUMMARY_PLAIN "\033[m"

typedef struct {
    size_t offset; /* In the output's buffer, within the line that is about the function. */
    const Function *function;
} SummaryLink;

typedef struct {
    size_t width; /* In columns. */
    bool colour;
    /* The rest is for the terminal interface, which gets no advice on commands. */
    const GPtrArray *notices; /* Those that have been handed out already. */
    uint32_t function_rows;   /* In each of two lists. */
    GArray *links;            /* Receives SummaryLinks, in order. */
} Screen;

/* `metric` is NULL if there are no samples. Notices that the recording has not yet handed out come
 * first. It ends the recording's progress before it prints. */
void summary_print(Output *output, const Screen *screen, const Catalog *catalog,
                   const Metric *metric, const Lens *lens, const Health *health);

/* The screen's notices alone. */
void summary_print_notices(Output *output, const Screen *screen);
