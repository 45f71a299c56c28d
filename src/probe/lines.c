#include "probe/lines.h"

#include "base/error.h"
#include "probe/functions.h"
#include "probe/statements.h"

typedef struct {
    char *name;
    char *file; /* After '@', or NULL. */
    uint32_t first;
    uint32_t last;
} LineRange;

static void line_range_clear(LineRange *range)
{
    g_free(range->name);
    g_free(range->file);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineRange, line_range_clear)

static bool read_number(const char **at, uint32_t *number)
{
    if (!g_ascii_isdigit(**at))
        return false;
    uint64_t value = g_ascii_strtoull(*at, (char **)at, 10);
    *number = (uint32_t)value;
    return value <= INT32_MAX;
}

static bool parse_numbers(const char *at, LineRange *range, GError **error)
{
    const char *text = at;
    bool is_read = read_number(&at, &range->first);
    char sign = *at;
    if (is_read && (sign == '-' || sign == '+')) {
        at++;
        is_read = read_number(&at, &range->last);
    }
    if (!is_read || (*at && *at != '@'))
        return error_set(
            error, "'%s' is not a range of lines; write FIRST, FIRST-LAST or FIRST+COUNT", text);
    if (sign == '+' ? !range->last : range->last < range->first)
        return error_set(error, "the range '%s' holds no lines", text);
    if (sign == '+')
        range->last += range->first - 1;
    return true;
}

/* The file and the numbers may come in either order. */
static bool parse_range(const char *text, LineRange *range, GError **error)
{
    const char *colon = NULL;
    for (const char *at = text; *at; at++) {
        if (g_str_has_prefix(at, "::"))
            at++;
        else if (*at == ':' && !(at - text >= 4 && g_str_has_prefix(at - 4, "[abi")))
            colon = at;
    }
    const char *end = text + strlen(text);
    const char *sign = strchr(text, '@');
    const char *name_end = MIN(colon ? colon : end, sign ? sign : end);
    *range = (LineRange){.name = g_strndup(text, (size_t)(name_end - text)), .last = INT32_MAX};
    if (sign)
        range->file =
            g_strndup(sign + 1, (size_t)((colon && colon > sign ? colon : end) - sign - 1));
    if (range->file ? !*range->file : !*range->name)
        return error_set(error, "expected a function or a file, as in 'parse', "
                                "'parse@parser.c:2-9' or 'parser.c:120+10'");
    if (!colon || parse_numbers(colon + 1, range, error))
        return true;
    if (error)
        (*error)->code = (int)(colon + 1 - text);
    return false;
}

bool lines_check_range(const char *text, GError **error)
{
    g_auto(LineRange) range = {0};
    return parse_range(text, &range, error);
}

static void listing_clear(void *data)
{
    LineListing *listing = data;
    g_hash_table_unref(listing->marked);
    g_clear_pointer(&listing->text, source_text_free);
}

/* Until it is cut to the range, `last` is the last line that has code. */
static LineListing *listing_for(GArray *listings, const char *path, uint32_t origin)
{
    for (guint i = listings->len; i > 0; i--) {
        LineListing *listing = &g_array_index(listings, LineListing, i - 1);
        if (listing->path == path && listing->origin == origin)
            return listing;
    }
    LineListing listing = {.path = path, .origin = origin, .marked = g_hash_table_new(NULL, NULL)};
    g_array_append_val(listings, listing);
    return &g_array_index(listings, LineListing, listings->len - 1);
}

static void mark(LineListing *listing, uint32_t line)
{
    g_hash_table_add(listing->marked, GUINT_TO_POINTER(line));
    listing->last = MAX(listing->last, line);
}

static bool list_functions(Binary *binary, const LineRange *range, GArray *listings, GError **error)
{
    g_auto(Functions) found = {0};
    if (!functions_find(&found, binary, range->name, range->file, error))
        return false;
    g_autoptr(GArray) statements = g_array_new(FALSE, FALSE, sizeof(Statement));
    const Body *listed = NULL;
    for (guint i = 0; i < found.instances->len; i++) {
        Instance *instance = found.instances->pdata[i];
        Position declared = functions_declaration(&found, instance);
        if (!declared.path)
            continue;
        LineListing *listing = listing_for(listings, declared.path, declared.line);
        listing->function = listing->function ? listing->function : instance_name(instance);
        mark(listing, declared.line);
        if (instance->body != listed)
            statements_list(instance->body, g_array_set_size(statements, 0));
        listed = instance->body;
        for (guint j = 0; j < statements->len; j++) {
            const Statement *statement = &g_array_index(statements, Statement, j);
            if (statement->instance == instance && statement->path == declared.path &&
                statement->line > declared.line)
                mark(listing, statement->line);
        }
    }
    return listings->len || error_set(error,
                                      "'%s' has no debug information, which lines need; build it "
                                      "with -g, or install its debug package",
                                      range->name);
}

static bool list_files(Binary *binary, const char *file, GArray *listings, GError **error)
{
    g_autoptr(GPtrArray) bodies = bodies_of_file(binary, file, error);
    if (!bodies)
        return false;
    g_autoptr(GArray) statements = g_array_new(FALSE, FALSE, sizeof(Statement));
    for (guint i = 0; i < bodies->len; i++) {
        statements_list(bodies->pdata[i], g_array_set_size(statements, 0));
        statements_list_declarations(bodies->pdata[i], statements);
        statements_keep_file(statements, file);
        for (guint j = 0; j < statements->len; j++) {
            const Statement *statement = &g_array_index(statements, Statement, j);
            mark(listing_for(listings, statement->path, 0), statement->line);
        }
    }
    return listings->len || error_set(error, "no line of %s has code", file);
}

/* How far a reading of a function's text has come. */
typedef struct {
    int depth;
    bool has_body;
    bool is_in_comment;
} Nesting;

/* The last byte of the literal that starts at `at`. A lone apostrophe starts a lifetime in Rust. */
static const char *literal_end(const char *at)
{
    if (*at == '\'' && at[1] != '\\' && (!at[1] || at[2] != '\''))
        return at;
    const char *end = at + 1;
    while (*end && *end != *at)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    return *end ? end : end - 1;
}

static void read_line(Nesting *nesting, const char *at)
{
    for (; *at; at++) {
        if (g_str_has_prefix(at, nesting->is_in_comment ? "*/" : "/*")) {
            nesting->is_in_comment = !nesting->is_in_comment;
            at++;
        } else if (nesting->is_in_comment) {
            continue;
        } else if (g_str_has_prefix(at, "//")) {
            return;
        } else if (strchr("\"'`", *at)) {
            at = literal_end(at);
        } else {
            nesting->has_body |= *at == '{';
            nesting->depth += (*at == '{') - (*at == '}');
        }
    }
}

/* DWARF does not say where a function ends, and its last lines may have no code, so its braces are
 * counted. Lest conditional compilation upset the count, a brace in the margin ends it too. */
static uint32_t function_end(const LineListing *listing)
{
    Nesting nesting = {0};
    const char *text;
    for (uint32_t line = listing->origin; (text = source_text_line(listing->text, line)); line++) {
        read_line(&nesting, text);
        if (line < listing->last)
            continue;
        const char *next = source_text_line(listing->text, line + 1);
        bool opens_next = !nesting.has_body && next && next[strspn(next, " ")] == '{';
        if ((nesting.depth <= 0 && !opens_next) || text[0] == '}')
            return line;
    }
    return listing->last;
}

/* Returns the number of the last line that there is, as the user counts. */
static uint32_t cut_to_range(Binary *binary, LineListing *listing, const LineRange *range)
{
    listing->text = source_text_open(binary->search, binary->file, binary->path, listing->path);
    uint32_t end =
        listing->origin ? function_end(listing) : MAX(listing->last, listing->text->lines->len);
    listing->first = MAX(listing->origin + range->first, 1);
    listing->last = MIN(listing->origin + range->last, end);
    return end - listing->origin;
}

static bool list(Binary *binary, const LineRange *range, GArray *listings, GError **error)
{
    if (!*range->name)
        return list_files(binary, range->file, listings, error);
    if (!range->file && probe_is_file_name(range->name))
        return list_files(binary, range->name, listings, error);
    return list_functions(binary, range, listings, error);
}

GArray *lines_find(Binary *binary, const char *text, GError **error)
{
    g_auto(LineRange) range = {0};
    g_autoptr(GArray) listings = g_array_new(FALSE, FALSE, sizeof(LineListing));
    g_array_set_clear_func(listings, listing_clear);
    if (!parse_range(text, &range, error) || !list(binary, &range, listings, error))
        return NULL;
    uint32_t longest = 0;
    for (guint i = listings->len; i > 0; i--) {
        LineListing *listing = &g_array_index(listings, LineListing, i - 1);
        uint32_t end = cut_to_range(binary, listing, &range);
        longest = MAX(longest, end);
        if (listing->first > listing->last)
            g_array_remove_index(listings, i - 1);
    }
    if (listings->len)
        return g_steal_pointer(&listings);
    error_format(error, 0, "'%s' lies past the end: the last line is %u", text, longest);
    return NULL;
}
