/* The commands that narrow the scene, and widen it again. */
#pragma once

#include "views/tui/state.h"

/* As in perf, these three zoom out again if they are zoomed in. */
void zoom_thread(Interface *interface);
void zoom_object(Interface *interface);
void zoom_kernel(Interface *interface);

void zoom_function(Interface *interface);
void zoom_hide_object(Interface *interface);

/* Into the cursor's row of a list. */
void zoom_row(Interface *interface);

/* In place of any other filter. `test` is valid, or empty for none. */
void zoom_set_filter(Interface *interface, const char *test);
const char *zoom_filter(const Interface *interface);

/* Undoes the latest. */
void zoom_out(Interface *interface);

/* The opening lens, with all the zooms. */
Lens zoom_lens(const Interface *interface);
