/* What probe_values.c only declares, or does not know of at all. */
struct opaque {
    char padding[24];
    int secret;
};

int declared_global = 61;
int undeclared_global = 62;

struct opaque *make_opaque(void)
{
    static struct opaque opaque;
    opaque.secret = 63;
    return &opaque;
}
