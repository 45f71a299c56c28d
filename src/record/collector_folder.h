/* Finding the collectors. The static sonde has its own definition, in standalone/. */
#pragma once

#include <glib.h>

/* The folder that has a subfolder, with a collector in it, for each of the loader's CPU names.
 * LD_PRELOAD can name it. */
char *collector_folder_find(GError **error);
