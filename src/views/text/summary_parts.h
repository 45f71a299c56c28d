/* What the parts of a summary share. summary.c puts them in order. */
#pragma once

#include "query/digest.h"
#include "views/text/summary.h"

enum {
    SUMMARY_LABEL_WIDTH = 10,
};

typedef struct {
    Output *output;
    size_t width;
    bool colour;
    const Catalog *catalog;
    Recording *recording;
    const Metric *metric;
    const Lens *lens;
    const Digest *digest;
    GArray *links; /* NULL except in the terminal interface. */
} Summary;

void summary_set_style(const Summary *summary, const char *style);
void summary_print_styled(const Summary *summary, const char *style, const char *text, int width);

/* A label and its text, which wraps at spaces. */
void summary_print_item(const Summary *summary, const char *style, const char *label,
                        const char *text);

/* These two are the lines at the top. The first needs no digest. */
void summary_print_target(const Summary *summary);
void summary_print_facts(const Summary *summary, const Health *health);

/* The lists of functions, and the hottest path. */
void summary_print_costs(const Summary *summary);
void summary_print_path(const Summary *summary, const char *heading);
