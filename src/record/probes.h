/* `record --probe`: probes that last for one recording, and whose every hit is a sample. */
#pragma once

#include "probe/request.h"
#include "record/instrument.h"

typedef struct {
    ProbeRequest *request;
    const char *object; /* As for `probe_objects_find`. */
} ProbeOrder;

/* `orders` is of ProbeOrder. It and `search` must outlive the instrument, which appends to the
 * sampler's list of events, and so needs one. */
Instrument *probes_new(const GArray *orders, const Search *search);
