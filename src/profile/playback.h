/* `recording_replay` a little at a time, for a caller that sets the pace. */
#pragma once

#include "profile/recording.h"

void playback_begin(Recording *recording, SampleVisitor *visitor, void *data);

/* It may visit no sample, or many. Take no step after a failure or the end. */
bool playback_step(Recording *recording, GError **error);

bool playback_has_ended(const Recording *recording);
