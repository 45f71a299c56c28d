#include "views/export/firefox_columns.h"

TABLE_DEFINE(StringTable, string_table, const char *, uint32_t, hash_string, TABLE_SAME_STRING)

struct FirefoxStrings {
    StringTable numbers;
    GPtrArray *texts;
};

void firefox_begin_table(Output *output, const char *name, uint32_t count)
{
    output_format(output, ",\n\"%s\":{\"length\":%u", name, count);
}

void firefox_constant_column(Output *output, const char *name, uint32_t count, const char *value)
{
    output_format(output, ",\"%s\":[", name);
    for (uint32_t i = 0; i < count; i++) {
        output_comma(output, i);
        output_text(output, value);
    }
    output_text(output, "]");
}

FirefoxStrings *firefox_strings_new(void)
{
    FirefoxStrings *strings = g_new0(FirefoxStrings, 1);
    strings->texts = g_ptr_array_new();
    return strings;
}

void firefox_strings_free(FirefoxStrings *strings)
{
    string_table_clear(&strings->numbers);
    g_ptr_array_unref(strings->texts);
    g_free(strings);
}

void firefox_print_string(Output *output, FirefoxStrings *strings, const char *text)
{
    bool added;
    StringTableSlot *slot = string_table_insert(&strings->numbers, text, &added);
    if (added) {
        slot->value = strings->texts->len;
        g_ptr_array_add(strings->texts, (char *)text);
    }
    output_decimal(output, slot->value, 0);
}

void firefox_print_strings(Output *output, const FirefoxStrings *strings)
{
    output_text(output, "[");
    for (uint32_t i = 0; i < strings->texts->len; i++) {
        output_comma(output, i);
        output_json_string(output, strings->texts->pdata[i]);
    }
    output_text(output, "]");
}
