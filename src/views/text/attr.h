/* An event's attribute, field by field, under perf's names. */
#pragma once

#include "perfdata/format.h"
#include "views/output.h"

/* The fields that are set, as NAME, `assign`, VALUE, with commas between. */
void attr_print(Output *output, const struct perf_event_attr *attr, const char *assign);
