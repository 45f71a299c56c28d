/* Every record in the file's own order, as bytes and in words, in the manner of `perf script -D`.
 */
#pragma once

#include "profile/recording.h"
#include "views/output.h"

bool dump_print(Recording *recording, Output *output, GError **error);
