/* Folded stacks, as flame graph tools read them: one line `root;...;leaf VALUE` a stack. */
#pragma once

#include "profile/profile.h"
#include "views/output.h"

/* Of the first event that has samples. VALUE counts samples when they stand for CPU time, and
 * otherwise events. Lines are sorted. */
void folded_print(const Profile *profile, Output *output);
