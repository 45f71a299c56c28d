/* The commands that ask the user to type something. */
#pragma once

#include "views/tui/state.h"

void ask_search(Interface *interface);
void ask_filter(Interface *interface);
void ask_sort(Interface *interface);
void ask_metrics(Interface *interface);
void ask_limit(Interface *interface);

/* Goes to a match of the last search. `step` is as for `window_find_row`. */
void search_again(Interface *interface, int step);
