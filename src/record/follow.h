/* `record --follow`: keeps the samples of only those descendants whose program matches. */
#pragma once

#include "perfdata/record.h"

typedef struct Follow Follow;

/* `roots` is an array of int32_t: the processes that are kept whatever they run. */
Follow *follow_new(GRegex *pattern, const GArray *roots);
void follow_free(Follow *follow);

/* Give it every record, in time order. */
bool follow_keeps(Follow *follow, const Record *record);
