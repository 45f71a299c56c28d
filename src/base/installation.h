/* Where sonde's other files lie. They are found from the running executable, so that an installed
 * tree can be moved. */
#pragma once

#include <glib.h>

/* The folder of the running executable. */
char *installation_home(GError **error);

/* The system configuration folder: TREE/etc for an executable in TREE/bin, except under /usr. For
 * any other it is the one that sonde was built with. */
char *installation_config_folder(void);
