#include "probe/request_parser.h"

bool parser_is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

size_t parser_word_length(const char *text)
{
    size_t length = 0;
    while (parser_is_word_byte(text[length]))
        length++;
    return length;
}

bool parser_at_break(const Parser *parser)
{
    return strchr(BLANKS, *parser->at);
}

bool parser_take(Parser *parser, const char *text)
{
    bool found = g_str_has_prefix(parser->at, text);
    parser->at += found ? strlen(text) : 0;
    return found;
}

bool parser_take_word(Parser *parser, const char *word)
{
    return g_str_has_prefix(parser->at, word) && !parser_is_word_byte(parser->at[strlen(word)]) &&
           parser_take(parser, word);
}

size_t parser_match_length(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match(regex, text, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return (size_t)end;
}

bool parser_number(Parser *parser, const char *what, uint64_t most, uint64_t *number)
{
    const char *start = parser->at;
    unsigned base = parser_take(parser, "0x") || parser_take(parser, "0X") ? 16 : 10;
    g_autofree char *digits = g_strndup(parser->at, parser_word_length(parser->at));
    g_autoptr(GError) cause = NULL;
    parser->at += strlen(digits);
    if (g_ascii_string_to_unsigned(digits, base, 0, most, number, &cause))
        return true;
    if (cause->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
        return fail_at(parser, start, "this is too large for %s", what);
    return fail_at(parser, start, "expected %s, as a number", what);
}

bool parser_label(Parser *parser, const char *what, const char *stops, size_t most, char **label)
{
    size_t length = strcspn(parser->at, stops);
    size_t legal = parser_match_length("[A-Za-z_]\\w*", parser->at);
    if (!legal || legal < length)
        return fail_at(parser, parser->at + legal,
                       "the name of %s is a letter or '_', then letters, digits and '_'", what);
    if (length > most)
        return fail_at(parser, parser->at + most, "the name of %s has at most %zu characters", what,
                       most);
    *label = g_strndup(parser->at, length);
    parser->at += length + 1;
    return true;
}

static bool parse_event_name(Parser *parser, ProbeRequest *request)
{
    size_t length = strcspn(parser->at, BLANKS "=;<(\"'\\");
    if (parser->at[length] != '=' ||
        parser_match_length("(\\S*::)?operator[^\\w\\s]*=", parser->at))
        return true;
    if (memchr(parser->at, ':', length) &&
        !parser_label(parser, "a group", ":", PROBE_EVENT_NAME_LIMIT, &request->group))
        return false;
    return parser_label(parser, "an event", "=", PROBE_EVENT_NAME_LIMIT, &request->event);
}

ProbeRequest *probe_request_parse(const char *text, GError **error)
{
    if (strlen(text) > PROBE_TEXT_LIMIT) {
        error_format(error, PROBE_TEXT_LIMIT, "a probe has at most %d bytes", PROBE_TEXT_LIMIT);
        return NULL;
    }
    Parser parser = {text, text + strspn(text, BLANKS), error};
    g_autoptr(ProbeRequest) request = g_new0(ProbeRequest, 1);
    request->text = g_strdup(text);
    request->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)probe_argument_free);
    if (!parse_event_name(&parser, request) || !parser_place(&parser, &request->place) ||
        !parser_arguments(&parser, request))
        return NULL;
    return g_steal_pointer(&request);
}

void probe_request_free(ProbeRequest *request)
{
    if (!request)
        return;
    g_free(request->text);
    g_free(request->group);
    g_free(request->event);
    g_free(request->place.function);
    g_free(request->place.file);
    g_free(request->place.provider);
    g_ptr_array_unref(request->arguments);
    g_free(request);
}
