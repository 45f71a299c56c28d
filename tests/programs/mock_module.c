/* Compiled with -c, it has the shape of a kernel module: a name, an init function with its alias,
 * and sections that all start at 0. */
__attribute__((section(".modinfo"), used)) static const char info[] = "license=GPL\0name=mock_fs";

int mock_mounts;
int mock_register(int flags);

int mock_read(int handle, long length)
{
    return mock_register(handle + (int)length) + mock_mounts;
}

__attribute__((section(".init.text"))) int mock_init(unsigned flags)
{
    return mock_register((int)flags) + 1;
}

int init_module(unsigned flags) __attribute__((alias("mock_init")));
