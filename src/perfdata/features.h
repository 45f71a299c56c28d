/* The header's feature sections. A file holds them after its data; a pipe, and sonde's own
 * recordings, also carry them among the records. */
#pragma once

#include "core/cursor.h"
#include "perfdata/header.h"

/* Takes what the section says into the header. One that is unknown is passed over; false means that
 * it is damaged. */
bool feature_decode(Header *header, uint32_t feature, Cursor section);

/* Appends the section; false if the header has nothing to put in it. */
bool feature_encode(const Header *header, uint32_t feature, GByteArray *out);

/* Adds one build id record, as found in that feature or in a pipe. */
bool feature_decode_build_id(Header *header, uint16_t misc, Cursor body);
