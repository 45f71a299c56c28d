/* Whether this user can count an event on this machine, found by asking the kernel. */
#pragma once

#include "events/catalogue.h"

/* Sets it in each CatalogueEntry. Where a setting or a policy forbids one, a notice has the cure.
 */
void countability_probe(GPtrArray *entries, Diagnostics *diagnostics);
