/* The pipeline's records and frames in their public form. The pipeline hands on many at a time and
 * the caller takes one, so they wait in a queue. */
#pragma once

#include "profile/frames.h"
#include "unwind/pipeline.h"

#include <sonde/sonde.h>

/* One of the frame's `frame_table_sites`. Its strings last as long as the table and the object. */
SondeFrame records_describe_frame(FrameTable *frames, FrameId id, uint32_t site_index);

typedef struct Records Records;

/* The table must outlive it. */
Records *records_new(FrameTable *frames);
void records_free(Records *records);

/* A SampleVisitor, whose data is the queue. */
bool records_add_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                        GError **error);

/* A RecordObserver, the same. It passes over samples, and what only frames the file. */
void records_add_other(void *data, const Record *record);

/* The oldest, or NULL. It lasts until a call gives NULL. */
const SondeRecord *records_take(Records *records);
