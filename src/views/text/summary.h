/* A recording on one screen: its health, its dearest functions and its hottest call path. */
#pragma once

#include "profile/health.h"
#include "query/lens.h"
#include "views/output.h"

typedef struct {
    size_t width; /* In columns. */
    bool colour;
} Screen;

/* `metric` is NULL if there are no samples. Notices that the recording has not yet handed out come
 * first. It ends the recording's progress before it prints. */
void summary_print(Output *output, const Screen *screen, const Catalog *catalog,
                   const Metric *metric, const Lens *lens, const Health *health);
