#include "events/pmu.h"

#include "base/error.h"
#include "base/folder.h"
#include "events/grammar.h"
#include "events/limits.h"

#include <fnmatch.h>
#include <unistd.h>

static char *devices_path(const char *name)
{
    const char *root = g_getenv("SYSFS_PATH");
    return g_build_filename(root && *root ? root : "/sys", "bus/event_source/devices", name, NULL);
}

/* The text of the PMU's file FOLDER/NAME.SUFFIX, or NULL. */
static char *read_text(const Pmu *pmu, const char *folder, const char *name, const char *suffix)
{
    g_autofree char *path = g_strconcat(pmu->path, "/", folder, "/", name, suffix, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static GArray *read_cpus(const Pmu *pmu, const char *name)
{
    g_autofree char *text = read_text(pmu, ".", name, "");
    GArray *cpus = text ? g_array_new(FALSE, FALSE, sizeof(int)) : NULL;
    if (cpus)
        limits_parse_cpu_list(text, cpus);
    return cpus;
}

static void pmu_free(void *data)
{
    Pmu *pmu = data;
    g_free(pmu->name);
    g_free(pmu->path);
    g_clear_pointer(&pmu->cpus, g_array_unref);
    g_free(pmu);
}

static Pmu *pmu_read(const char *name)
{
    Pmu *pmu = g_new(Pmu, 1);
    *pmu = (Pmu){.name = g_strdup(name), .path = devices_path(name)};
    g_autofree char *text = read_text(pmu, ".", "type", "");
    uint64_t type;
    if (!text || !grammar_number(text, 0, UINT32_MAX, &type)) {
        pmu_free(pmu);
        return NULL;
    }
    pmu->type = (uint32_t)type;
    pmu->cpus = read_cpus(pmu, "cpus");
    pmu->is_core = pmu->cpus || g_str_equal(name, "cpu") || g_str_equal(name, "cpum_cf");
    if (!pmu->is_core)
        pmu->cpus = read_cpus(pmu, "cpumask");
    pmu->is_uncore = !pmu->is_core && pmu->cpus;
    return pmu;
}

GPtrArray *pmus_read(void)
{
    GPtrArray *pmus = g_ptr_array_new_with_free_func(pmu_free);
    g_autofree char *folder = devices_path(NULL);
    g_auto(GStrv) names = folder_list(folder, "*");
    guint core_types = 0;
    for (char **name = names; *name; name++) {
        Pmu *pmu = pmu_read(*name);
        core_types += pmu && pmu->is_core;
        if (pmu && pmu->is_core && pmu->cpus && !pmu->cpus->len)
            pmu_free(pmu);
        else if (pmu)
            g_ptr_array_add(pmus, pmu);
    }
    for (guint i = 0; core_types == 1 && i < pmus->len; i++) {
        Pmu *pmu = g_ptr_array_index(pmus, i);
        if (pmu->is_core)
            g_clear_pointer(&pmu->cpus, g_array_unref);
    }
    return pmus;
}

bool pmus_may_be_hybrid(void)
{
    g_autofree char *path = devices_path("cpu");
    return access(path, F_OK) != 0;
}

/* A box's number is decimal, or its address in hexadecimal. */
static bool in_family(const char *name, const char *family)
{
    if (fnmatch(family, name, 0) == 0)
        return true;
    if (!g_str_has_prefix(name, family))
        return false;
    const char *number = name + strlen(family);
    number += *number == '_';
    return strpbrk(number, "0123456789") && !number[strspn(number, "0123456789abcdef")];
}

static bool is_meant(const Pmu *pmu, const char *name)
{
    if (g_str_equal(name, "cpu"))
        return pmu->is_core;
    return in_family(pmu->name, name) || (g_str_has_prefix(pmu->name, "uncore_") &&
                                          in_family(pmu->name + strlen("uncore_"), name));
}

GPtrArray *pmus_select(const GPtrArray *pmus, const char *name)
{
    GPtrArray *selected = g_ptr_array_new();
    for (guint i = 0; i < pmus->len; i++) {
        Pmu *pmu = g_ptr_array_index(pmus, i);
        if (g_str_equal(pmu->name, name)) {
            g_ptr_array_set_size(selected, 0);
            g_ptr_array_add(selected, pmu);
            break;
        }
        if (is_meant(pmu, name))
            g_ptr_array_add(selected, pmu);
    }
    return selected;
}

const Pmu *pmus_find_type(const GPtrArray *pmus, uint32_t type)
{
    const Pmu *first_cores = NULL;
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = g_ptr_array_index(pmus, i);
        if (pmu->type == type)
            return pmu;
        if (pmu->is_core && (!pmu->cpus || limits_has_cpu(pmu->cpus, 0)))
            first_cores = pmu;
    }
    return type == PERF_TYPE_RAW ? first_cores : NULL;
}

char **pmu_format_names(const Pmu *pmu)
{
    g_autofree char *folder = g_build_filename(pmu->path, "format", NULL);
    return folder_list(folder, "*");
}

static bool describes_an_alias(const char *file)
{
    static const char *const suffixes[] = {".scale", ".unit", ".per-pkg", ".snapshot", NULL};
    const char *suffix = strrchr(file, '.');
    return suffix && g_strv_contains(suffixes, suffix);
}

char **pmu_alias_names(const Pmu *pmu)
{
    g_autofree char *folder = g_build_filename(pmu->path, "events", NULL);
    g_auto(GStrv) files = folder_list(folder, "*");
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **file = files; *file; file++) {
        if (!describes_an_alias(*file))
            g_strv_builder_add(names, *file);
    }
    return g_strv_builder_end(names);
}

bool pmu_has_format(const Pmu *pmu, const char *name)
{
    g_autofree char *format = read_text(pmu, "format", name, "");
    return format != NULL;
}

/* A format such as "config:0-7,32-35" spreads the value over those bits, lowest first. */
static bool deposit(const char *format, const char *name, uint64_t value, EventEncoding *encoding,
                    GError **error)
{
    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    g_autoptr(GArray) bits = g_array_new(FALSE, FALSE, sizeof(int));
    uint64_t *field = parts[0] && parts[1] ? event_encoding_field(encoding, parts[0]) : NULL;
    if (!field || !limits_parse_cpu_list(parts[1], bits))
        return error_set(error, "sonde cannot set %s, whose format is '%s'", name, format);
    unsigned width = 0;
    for (int bit = 0; bit < 64; bit++) {
        if (!limits_has_cpu(bits, bit))
            continue;
        *field = (*field & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
        width++;
    }
    return !value || error_set(error, "%s has %u bits, so it is at most 0x%" G_GINT64_MODIFIER "x",
                               name, width, (UINT64_C(1) << width) - 1);
}

bool pmu_encode(const Pmu *pmu, const char *name, const char *value, EventEncoding *encoding,
                GError **error)
{
    g_autofree char *format = event_encoding_field(encoding, name)
                                  ? g_strconcat(name, ":0-63", NULL)
                                  : read_text(pmu, "format", name, "");
    if (!format)
        return error_set(error, "%s has no term '%s'; see %s/format", pmu->name, name, pmu->path);
    uint64_t number = 1;
    if (value && !grammar_number(value, 0, UINT64_MAX, &number))
        return error_set(error, "%s takes a number such as 60 or 0x3c, not '%s'", name, value);
    return deposit(format, name, number, encoding, error);
}

bool pmu_read_alias(const Pmu *pmu, const char *name, PmuAlias *alias)
{
    *alias = (PmuAlias){.scale = 1};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *upper = g_ascii_strup(name, -1);
    const char *spellings[] = {name, lower, upper};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings) && !describes_an_alias(lower); i++) {
        alias->terms = read_text(pmu, "events", spellings[i], "");
        if (!alias->terms)
            continue;
        g_autofree char *scale = read_text(pmu, "events", spellings[i], ".scale");
        alias->scale = scale ? g_ascii_strtod(scale, NULL) : 1;
        alias->unit = read_text(pmu, "events", spellings[i], ".unit");
        return true;
    }
    return false;
}

void pmu_alias_clear(PmuAlias *alias)
{
    g_clear_pointer(&alias->terms, g_free);
    g_clear_pointer(&alias->unit, g_free);
}
