/* A recording on one screen: its health, its dearest functions and its hottest call path. */
#pragma once

#include "profile/health.h"
#include "query/catalog.h"
#include "views/output.h"

typedef struct {
    size_t width; /* In columns. */
    bool colour;
} Screen;

/* Of the first event that has samples. Notices that the recording has not yet handed out come
 * first. It ends the recording's progress before it prints. */
void summary_print(Output *output, const Screen *screen, const Catalog *catalog,
                   const Health *health);
