/* Finding the collectors. The static sonde has its own definition, in standalone/. */
#pragma once

#include <glib.h>

/* What LD_PRELOAD takes for a separator or a variable. */
#define COLLECTOR_FOLDER_FORBIDDEN " :$"

/* The folder that has a subfolder, with a collector in it, for each of the loader's CPU names. */
char *collector_folder_find(GError **error);
