/* The recorder's side of sonde/mark.h. The command's environment and descriptors stay as they
 * were: a program that has marks comes to sonde for the memory that they go into. */
#pragma once

#include "record/instrument.h"

Instrument *marks_new(void);
