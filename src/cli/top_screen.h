/* `top` in the terminal interface. */
#pragma once

#include "cli/top.h"

/* Returns when the user quits or a signal comes. There is a frame by then. */
bool top_show(Top *top, GError **error);
