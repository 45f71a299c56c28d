/* A timeline's marks and counters, summed up as tables. */
#pragma once

#include "profile/timeline.h"
#include "query/sheet.h"

/* A row for each name, with the most time first. */
Sheet *marks_sheet(const Timeline *timeline);

/* A row for each series. */
Sheet *counters_sheet(const Timeline *timeline);

/* As in "85%" or "4.50 MB/s". Free it with g_free. */
char *counter_text(double value, CounterUnit unit);

double counter_peak(const CounterSeries *series);
