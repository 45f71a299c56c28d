/* A lens on a recording that is read as a stream, sample by sample. */
#pragma once

#include "query/lens.h"

/* As `recording_replay`, with the samples that the lens keeps and their stacks reshaped. A focus on
 * inlined code keeps the whole frame that it lies in. A share of the time is an error unless the
 * recording states its end beforehand. */
bool lens_replay(Recording *recording, const Lens *lens, SampleVisitor *visitor, void *data,
                 GError **error);
