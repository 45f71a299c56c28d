#include "events/cpu_model.h"

#include "base/error.h"
#include "base/library.h"

/* This has its own copy of the kernel's header, so no header of ours may bring in the other. */
#include <perfmon/pfmlib_perf_event.h>

#define FUNCTIONS(X)                                                                               \
    X(pfm_initialize)                                                                              \
    X(pfm_strerror)                                                                                \
    X(pfm_get_pmu_info)                                                                            \
    X(pfm_get_event_next)                                                                          \
    X(pfm_find_event)                                                                              \
    X(pfm_get_event_info)                                                                          \
    X(pfm_get_event_attr_info)                                                                     \
    X(pfm_get_os_event_encoding)

enum {
    /* A later libpfm4 than the one whose header we have knows more PMUs. */
    PMU_NUMBERS = 4 * PFM_PMU_MAX,
};

struct CpuModel {
    struct {
        FUNCTIONS(LIBRARY_MEMBER)
    } library;
    GArray *pmus; /* Of pfm_pmu_info_t: those that this machine has. */
};

/* libpfm4's copy of the generic events would read every tracepoint through debugfs, which is slow
 * and makes the kernel mount tracefs. Only the environment can switch that off. */
static void initialize(const CpuModel *model)
{
    static const char variable[] = "LIBPFM_DISABLED_PMUS";
    g_autofree char *old = g_strdup(g_getenv(variable));
    g_autofree char *disabled = g_strjoin(",", "perf", old, NULL);
    g_setenv(variable, disabled, TRUE);
    model->library.pfm_initialize();
    if (old)
        g_setenv(variable, old, TRUE);
    else
        g_unsetenv(variable);
}

CpuModel *cpu_model_new(GError **error)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    g_autoptr(CpuModel) model = g_new0(CpuModel, 1);
    model->pmus = g_array_new(FALSE, FALSE, sizeof(pfm_pmu_info_t));
    if (!library_load("libpfm.so.4", names, &model->library, error))
        return NULL;
    initialize(model);
    for (int number = 0; number < PMU_NUMBERS; number++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (model->library.pfm_get_pmu_info((pfm_pmu_t)number, &pmu) == PFM_SUCCESS &&
            pmu.is_present && pmu.type != PFM_PMU_TYPE_OS_GENERIC)
            g_array_append_val(model->pmus, pmu);
    }
    return g_steal_pointer(&model);
}

void cpu_model_free(CpuModel *model)
{
    g_array_unref(model->pmus);
    g_free(model);
}

bool cpu_model_check(GError **error)
{
    g_autoptr(CpuModel) model = cpu_model_new(error);
    return model != NULL;
}

static bool read_event(const CpuModel *model, int index, pfm_event_info_t *event)
{
    *event = (pfm_event_info_t){.size = sizeof *event};
    return model->library.pfm_get_event_info(index, PFM_OS_PERF_EVENT, event) == PFM_SUCCESS;
}

/* Returns libpfm4's status. */
static int add_encoding(const CpuModel *model, const char *name, GArray *encodings)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    int status = model->library.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3,
                                                          PFM_OS_PERF_EVENT, &request);
    pfm_event_info_t event;
    if (status != PFM_SUCCESS || !read_event(model, request.idx, &event))
        return status;
    ModelEncoding encoding = {attr.type,
                              attr.config,
                              attr.config1,
                              attr.config2,
                              attr.exclude_user,
                              attr.exclude_kernel,
                              event.pmu == PFM_PMU_INTEL_X86_ARCH};
    g_array_append_val(encodings, encoding);
    return status;
}

GArray *cpu_model_encode(const CpuModel *model, const char *name, GError **error)
{
    g_autoptr(GArray) encodings = g_array_new(FALSE, FALSE, sizeof(ModelEncoding));
    int status = model->pmus->len ? add_encoding(model, name, encodings) : PFM_ERR_NOTFOUND;
    for (guint i = 0; i < model->pmus->len && !strstr(name, "::"); i++) {
        g_autofree char *qualified =
            g_strconcat(g_array_index(model->pmus, pfm_pmu_info_t, i).name, "::", name, NULL);
        add_encoding(model, qualified, encodings);
    }
    if (encodings->len || status == PFM_ERR_NOTFOUND || status == PFM_ERR_ATTR)
        return g_steal_pointer(&encodings);
    error_format(error, 0, "%s; 'sonde list %.*s' shows its forms",
                 model->library.pfm_strerror(status), (int)strcspn(name, ".:"), name);
    return NULL;
}

static bool read_mask(const CpuModel *model, const pfm_event_info_t *event, int index,
                      pfm_event_attr_info_t *mask)
{
    *mask = (pfm_event_attr_info_t){.size = sizeof *mask};
    return model->library.pfm_get_event_attr_info(event->idx, index, PFM_OS_PERF_EVENT, mask) ==
               PFM_SUCCESS &&
           mask->type == PFM_ATTR_UMASK;
}

bool cpu_model_has_mask(const CpuModel *model, const char *event, const char *mask)
{
    pfm_event_info_t found;
    if (!read_event(model, model->library.pfm_find_event(event), &found))
        return false;
    for (int i = 0; i < found.nattrs; i++) {
        pfm_event_attr_info_t known;
        if (read_mask(model, &found, i, &known) && g_str_equal(known.name, mask))
            return true;
    }
    return false;
}

static void visit_event(const CpuModel *model, const char *pmu, const pfm_event_info_t *event,
                        ModelVisitor *visit, void *data)
{
    bool has_masks = false;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask;
        if (!read_mask(model, event, i, &mask))
            continue;
        has_masks = true;
        g_autofree char *joined = g_strconcat(event->name, ".", mask.name, NULL);
        g_autofree char *name = g_ascii_strdown(joined, -1);
        g_autofree char *description = g_strconcat(
            event->desc, g_str_has_suffix(event->desc, ".") ? " " : ". ", mask.desc, NULL);
        visit(pmu, name, description, data);
    }
    g_autofree char *name = g_ascii_strdown(event->name, -1);
    if (!has_masks)
        visit(pmu, name, event->desc, data);
}

void cpu_model_each(const CpuModel *model, ModelVisitor *visit, void *data)
{
    for (guint i = 0; i < model->pmus->len; i++) {
        const pfm_pmu_info_t *pmu = &g_array_index(model->pmus, pfm_pmu_info_t, i);
        for (int index = pmu->first_event; index >= 0;
             index = model->library.pfm_get_event_next(index)) {
            pfm_event_info_t event;
            if (read_event(model, index, &event))
                visit_event(model, pmu->name, &event, visit, data);
        }
    }
}
