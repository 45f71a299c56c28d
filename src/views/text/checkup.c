#include "views/text/checkup.h"

enum {
    SUBJECT_WIDTH = 24,
    VERDICT_WIDTH = 9,
};

static void print_finding(Output *output, const Finding *finding)
{
    static const char *const words[] = {
        [VERDICT_YES] = "yes",
        [VERDICT_LIMITED] = "limited",
        [VERDICT_NO] = "no",
    };
    output_name(output, finding->subject, -SUBJECT_WIDTH);
    output_name(output, words[finding->verdict], finding->detail ? -VERDICT_WIDTH : 0);
    if (finding->detail)
        output_name(output, finding->detail, 0);
    output_text(output, "\n");
    if (!finding->cure)
        return;
    output_repeat(output, ' ', SUBJECT_WIDTH + VERDICT_WIDTH);
    output_text(output, "$ ");
    output_name(output, finding->cure, 0);
    output_text(output, "\n");
}

void checkup_print(Output *output, const Checkup *checkup)
{
    output_name(output, checkup->setting, 0);
    output_text(output, "\n\n");
    bool has_sysctl = false;
    for (guint i = 0; i < checkup->findings->len; i++) {
        const Finding *finding = &g_array_index(checkup->findings, Finding, i);
        print_finding(output, finding);
        has_sysctl |= finding->cure && strstr(finding->cure, "sysctl");
    }
    if (has_sysctl)
        output_text(output,
                    "\nOf several values for kernel.perf_event_paranoid, the lowest that you need "
                    "covers the rest.\nA sysctl holds for every user until the next boot; to keep "
                    "it, put NAME=VALUE in /etc/sysctl.d/60-perf.conf.\n");
}
