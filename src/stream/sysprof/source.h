/* A Sysprof capture as a source of the pipeline's own records, in time order. Like sonde's
 * recordings, they carry their names, and each map says all that is known of its file. */
#pragma once

#include "perfdata/reader.h"

extern const ForeignFormat sysprof_format;
