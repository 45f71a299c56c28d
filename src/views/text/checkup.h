/* What `doctor` prints. */
#pragma once

#include "record/checkup.h"
#include "views/output.h"

void checkup_print(Output *output, const Checkup *checkup);
