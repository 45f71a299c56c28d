/* Prints each function's share of a recording's samples, or of those that pass a test:
 *
 *     cc query.c $(pkg-config --cflags --libs sonde) -o query
 *     ./query perf.data 'stack has "parse"'
 */
#include <sonde/sonde.h>

#include <stdio.h>

static void print_shares(const SondeTable *table)
{
    const SondeColumn *function = sonde_table_find(table, "function");
    const SondeColumn *share = sonde_table_find(table, "samples.self_percent");
    for (size_t row = 0; row < sonde_table_row_count(table); row++) {
        const int32_t *codes = function->values;
        const double *shares = share->values;
        printf("%6.2f%% %s\n", shares[row], codes[row] < 0 ? "?" : function->labels[codes[row]]);
    }
    for (size_t i = 0; sonde_table_notice(table, i); i++)
        fprintf(stderr, "%s\n", sonde_table_notice(table, i));
}

int main(int argc, char **argv)
{
    SondeError *error = NULL;
    SondeProfile *profile = sonde_profile_load(argc > 1 ? argv[1] : "perf.data", NULL, &error);
    for (size_t i = 0; profile && sonde_profile_notice(profile, i); i++)
        fprintf(stderr, "%s\n", sonde_profile_notice(profile, i));

    SondeQuery query = {.size = sizeof query,
                        .metric = "samples",
                        .sort = "function",
                        .where = argc > 2 ? argv[2] : NULL};
    SondeTable *table = profile ? sonde_profile_query(profile, &query, &error) : NULL;
    sonde_profile_free(profile);
    if (!table) {
        fprintf(stderr, "%s\n", sonde_error_message(error));
        sonde_error_free(error);
        return 1;
    }
    print_shares(table);
    sonde_table_free(table);
    return 0;
}
