#include "probe/filter.h"

#include "base/error.h"

#include <fnmatch.h>

enum {
    DEEPEST = 64
};

/* A filter is so short that it is evaluated as it is read. */
typedef struct {
    const char *at;
    const char *names[2];
    unsigned depth;
    const char *mistake; /* Once it is set, `at` stays where it is. */
} Reader;

static bool read_any(Reader *reader);

static bool take(Reader *reader, char sign)
{
    if (reader->mistake)
        return false;
    reader->at += strspn(reader->at, " \t");
    bool found = *reader->at == sign;
    reader->at += found && sign;
    return found;
}

static void expect(Reader *reader, bool holds, const char *mistake)
{
    if (!holds && !reader->mistake)
        reader->mistake = mistake;
}

static bool read_glob(Reader *reader)
{
    const char *start = reader->at;
    /* "[!" starts a class, and negates nothing here. */
    while (!reader->mistake && *reader->at &&
           (!strchr(" \t!&|()", *reader->at) ||
            (*reader->at == '!' && reader->at > start && reader->at[-1] == '[')))
        reader->at += reader->at[0] == '\\' && reader->at[1] ? 2 : 1;
    expect(reader, reader->at > start, "expected a name or a glob");
    g_autofree char *glob = g_strndup(start, (size_t)(reader->at - start));
    return fnmatch(glob, reader->names[0], 0) == 0 ||
           (reader->names[1] && fnmatch(glob, reader->names[1], 0) == 0);
}

static bool read_term(Reader *reader)
{
    bool negated = false;
    while (take(reader, '!'))
        negated = !negated;
    if (!take(reader, '('))
        return read_glob(reader) != negated;
    expect(reader, ++reader->depth <= DEEPEST, "the parentheses are nested too deeply");
    bool accepted = read_any(reader);
    reader->depth--;
    expect(reader, take(reader, ')'), "expected ')'");
    return accepted != negated;
}

static bool read_all(Reader *reader)
{
    bool accepted = read_term(reader);
    while (take(reader, '&'))
        accepted &= read_term(reader);
    return accepted;
}

static bool read_any(Reader *reader)
{
    bool accepted = read_all(reader);
    while (take(reader, '|'))
        accepted |= read_all(reader);
    return accepted;
}

bool name_filter_check(const char *filter, GError **error)
{
    Reader reader = {filter, {""}};
    read_any(&reader);
    expect(&reader, take(&reader, '\0'), "expected & or |");
    return !reader.mistake ||
           error_set_code(error, (int)(reader.at - filter), "%s", reader.mistake);
}

bool name_filter_accepts(const char *filter, const char *name, const char *other)
{
    return read_any(&(Reader){filter, {name, other}});
}
