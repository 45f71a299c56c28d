/* A listing as text, with its notices at the top. */
#pragma once

#include "views/output.h"
#include "views/text/listing_layout.h"

void listing_print(Output *output, const Listing *listing, const ListingStyle *style, bool colour);
