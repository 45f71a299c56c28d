/* A judged comparison, as a table and in words. */
#pragma once

#include "query/comparison.h"
#include "query/sheet.h"

/* The whole comes first. A row without a verdict is left out if it costs less than `percent_limit`
 * of the whole on both sides. Comparisons of several metrics, by the same keys, follow each other.
 */
Sheet *comparison_sheet(Comparison *const *comparisons, uint32_t count, double percent_limit);

/* These are untrusted. Free them with g_free or g_strfreev. */

/* As in "parse is 31.0% slower (+22.4% to +40.3%)". */
char *comparison_describe_row(const Comparison *comparison, const ComparedRow *row);

/* The verdict and what it rests on, in lines. */
char **comparison_describe(const Comparison *comparison);
