/* Opens the terminal interface on recordings that have been loaded. */
#pragma once

#include "cli/query.h"
#include "views/tui/interface.h"

/* Sets the opening's colour itself. The analysis may have another catalog afterwards. */
bool browse(Analysis *analysis, InputSettings *input, Opening opening, GError **error);
