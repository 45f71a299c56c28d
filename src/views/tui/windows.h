/* The windows that there are. Each is in a file of its own. */
#pragma once

#include "views/tui/window.h"

/* A row for each combination of the question's keys. */
Window *list_window_new(void);
