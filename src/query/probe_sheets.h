/* What a recording of probes has to say at first sight. */
#pragma once

#include "query/lens.h"
#include "query/sheet.h"

/* A row for each probe that times calls: their number, and the percentiles of their durations. */
Sheet *latency_sheet(const Catalog *catalog, const Lens *lens);

/* Appends that sheet and a histogram for each of its rows, and then the commonest stacks of each
 * other probe. Nothing, if the profile has no probes. */
void probe_sheets_add(GPtrArray *sheets, const Catalog *catalog, const Lens *lens);
