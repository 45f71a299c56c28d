/* Samples whose user call chain comes in a later record, once the thread leaves the kernel. */
#pragma once

#include "stream/merger.h"

typedef struct Deferred Deferred;

/* Samples reach `handler` with their chains complete, or as complete as they will ever be. */
Deferred *deferred_new(const Header *header, RecordHandler *handler, void *data);
void deferred_free(Deferred *deferred);

/* Holds the sample if its chain is deferred, and otherwise passes it on. */
bool deferred_add_sample(Deferred *deferred, const Record *sample, GError **error);

/* Takes any other record: the rest of a chain, or the end of a thread, releases samples. */
bool deferred_add_other(Deferred *deferred, const Record *record, GError **error);
bool deferred_finish(Deferred *deferred, GError **error);
